# yaml-language-server: $schema=../../schemas/workflow.schema.json
name: Isolate a host
description: A detection asks to cut a machine off the network. A person sees whose it is before that happens.

triggers:
  - type: manual
    inputs:
      properties:
        host: {type: string, title: Host, pattern: "^[a-z0-9-]+$"}
        finding: {type: string, title: What was detected, minLength: 1, maxLength: 500}
      required: [host, finding]

steps:
  - name: look_up
    type: http
    connector-id: fleet
    with: {path: "/hosts/{{ inputs.host }}"}

  - name: review
    type: waitForApproval
    timeout: 1h
    with:
      message: |
        ## Isolate {{ inputs.host }}?
        {{ inputs.finding }}

        Used for: {{ steps.look_up.output.data.role }}
      # Read again before acting. If the host has been given another job meanwhile, the approvers are asked anew.
      watch: [steps.look_up.output.data.role]

  - name: isolate
    type: http
    connector-id: fleet
    effect:
      summary: Cut the host off the network
    with:
      method: POST
      path: /hosts/{{ inputs.host }}/isolate
    # If the reply is lost, ask whether it happened rather than send it again.
    reconcile:
      with: {path: "/actions/by-key/{{ operation.idempotency_key }}"}
      succeeded-when: "response.data.state: done"
      absent-when: "response.status: 404"
      retry: {max-attempts: 2, delay: 500ms}

  - name: tell_team
    type: http
    connector-id: team-group
    effect:
      summary: Tell the team
      irreversible: true
    with:
      method: POST
      body:
        msgtype: text
        text:
          content: "{{ inputs.host }} is isolated. Approved by {{ steps.review.output.respondedBy }}."
    # The host is contained whether or not the notice arrives.
    on-failure: {continue: true}
