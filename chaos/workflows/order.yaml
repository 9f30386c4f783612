# examples/workflows/order-fulfilment.yaml with short waits, and without its announcement.
name: Order
triggers:
  - type: manual
    inputs: {properties: {job: {type: string}}, required: [job]}
steps:
  - name: load
    type: http
    connector-id: inventory
    with: {method: GET, path: "/orders/{{ inputs.job }}"}
    on-failure:
      retry: {max-attempts: 50, delay: 100ms}
  - name: review
    type: waitForApproval
    with:
      policy: slack
      message: "## Charge and ship {{ inputs.job }}?"
      watch: [steps.load.output.data.cents]
  - name: reserve
    type: http
    connector-id: inventory
    timeout: 1s
    with: {method: POST, path: /reservations, body: {order: "{{ inputs.job }}"}}
    on-failure:
      retry: {max-attempts: 5, delay: 100ms}
    compensate:
      with: {method: DELETE, path: "/reservations/{{ steps.reserve.output.data.id }}"}
      timeout: 1s
      retry: {max-attempts: 5, delay: 100ms}
  - name: charge
    type: http
    connector-id: payments
    timeout: 1s
    with:
      method: POST
      path: /charges
      body: {order: "{{ inputs.job }}", cents: "${{ steps.load.output.data.cents }}"}
    on-failure:
      retry: {max-attempts: 3, delay: 100ms}
    reconcile:
      with: {path: "/charges/by-key/{{ operation.idempotency_key }}"}
      succeeded-when: "response.data.state: settled"
      absent-when: "response.status: 404"
      retry: {max-attempts: 2, delay: 200ms}
    compensate:
      with: {method: POST, path: /refunds, body: {charge: "{{ steps.charge.output.data.id }}"}}
      timeout: 1s
      retry: {max-attempts: 3, delay: 100ms}
      reconcile:
        with: {path: "/refunds/by-key/{{ operation.idempotency_key }}"}
        succeeded-when: "response.data.state: settled"
        absent-when: "response.status: 404"
        retry: {max-attempts: 2, delay: 200ms}
  - name: ship
    type: http
    connector-id: shipping
    with: {method: POST, path: /shipments, body: {order: "{{ inputs.job }}"}}
    effect: {irreversible: true}
    on-failure:
      retry: {max-attempts: 3, delay: 100ms}
