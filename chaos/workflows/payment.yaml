# The finance team's. Its policy has a budget, and approves the first few payments of each caller by itself.
name: Payment
triggers:
  - type: manual
    inputs: {properties: {job: {type: string}, cents: {type: integer}}, required: [job, cents]}
steps:
  - name: review
    type: waitForApproval
    with:
      message: "## Pay {{ inputs.job }}?"
  - name: charge
    type: http
    connector-id: bank
    timeout: 1s
    with:
      method: POST
      path: /charges
      body: {order: "{{ inputs.job }}", cents: "${{ inputs.cents }}"}
    on-failure:
      retry: {max-attempts: 3, delay: 100ms}
    reconcile:
      with: {path: "/charges/by-key/{{ operation.idempotency_key }}"}
      succeeded-when: "response.data.state: settled"
      absent-when: "response.status: 404"
      retry: {max-attempts: 2, delay: 200ms}
