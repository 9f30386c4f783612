version: "1"
name: Fulfil a large order
triggers:
  - type: manual
    inputs:
      properties:
        order: {type: string, pattern: "^[A-Za-z0-9-]+$"}
      required: [order]

steps:
  - name: load
    type: http
    connector-id: inventory
    with: {method: GET, path: "/orders/{{ inputs.order }}"}

  - name: review
    type: waitForApproval
    with:
      message: "## Charge and ship order {{ inputs.order }}?"
      policy: payments
      watch: [steps.load.output.data.cents]   # read again before acting; a change voids the approval

  - name: reserve
    type: http
    connector-id: inventory
    with:
      method: POST
      path: /reservations
      body: {order: "{{ inputs.order }}"}
    compensate:
      with: {method: DELETE, path: "/reservations/{{ steps.reserve.output.data.id }}"}

  - name: charge
    type: http
    connector-id: payments
    timeout: 2s
    with:
      method: POST
      path: /charges
      body: {order: "{{ inputs.order }}", cents: "${{ steps.load.output.data.cents }}"}
    effect:
      summary: Charge the customer's card
      cost: "{{ steps.load.output.data.cents }} cents"
    on-failure:
      retry: {max-attempts: 3, delay: 200ms}
    reconcile:
      with: {method: GET, path: "/charges/by-key/{{ operation.idempotency_key }}"}
      succeeded-when: "response.data.state: settled"   # this response then becomes the step's output
      absent-when: "response.status: 404"
      retry: {max-attempts: 3, delay: 500ms}
    compensate:
      priority: 10                                     # higher goes first; ties go in reverse order
      with:
        method: POST
        path: /refunds
        body: {charge: "{{ steps.charge.output.data.id }}"}
      retry: {max-attempts: 2, delay: 200ms}

  - name: ship
    type: http
    connector-id: shipping
    with:
      method: POST
      path: /shipments
      body: {order: "{{ inputs.order }}"}
    compensate:
      with: {method: POST, path: "/shipments/{{ steps.ship.output.data.id }}/cancel"}

  - name: announce
    type: http
    connector-id: wecom-http
    with:
      method: POST
      body: {msgtype: text, text: {content: "Order {{ inputs.order }} has shipped."}}
    effect:
      irreversible: true
