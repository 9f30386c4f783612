name: Refund form
triggers: [{type: manual}]
steps:
  - name: ask
    type: waitForInput
    with:
      message: "## Refund how much?"
      schema:
        properties: {amount: {type: number}, po: {type: string}}
        required: [amount]
  - {name: send, type: http, connector-id: payments, with: {method: POST, path: /refunds, body: "${{ steps.ask.output.response }}"}}
