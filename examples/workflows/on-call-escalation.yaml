# yaml-language-server: $schema=../../schemas/workflow.schema.json
name: Escalate to on-call
description: The team is asked to roll a release back. If nobody answers in time, the person on call chooses what to do.

triggers:
  - type: manual
    inputs:
      properties:
        host: {type: string, title: Host, pattern: "^[a-z0-9-]+$"}
        alert: {type: string, title: The alert (leave it 20 s to escalate), minLength: 1, maxLength: 500}
      required: [host, alert]

steps:
  - name: ask_team
    type: waitForApproval
    timeout: 20s # short enough to watch; a real team needs minutes
    with:
      message: |
        ## Roll back the release on {{ inputs.host }}?
        {{ inputs.alert }}
    on-failure:
      continue: true
      # Steps after an expired gate stay withheld, so whatever the on-call person can choose is inside the fallback.
      fallback:
        - name: ask_on_call
          type: waitForInput
          timeout: 30m
          with:
            policy: on-call
            message: |
              ## The team did not answer. Roll back or restart {{ inputs.host }}?
              {{ inputs.alert }}
            schema:
              properties:
                approved: {type: boolean} # makes this an approval, which then decides the run's outcome
                action: {type: string, title: Action, enum: [roll back, restart]}
              required: [approved, action]

        - name: route
          type: switch
          expression: "{{ steps.ask_on_call.output.response.action }}"
          cases:
            - match: roll back
              steps:
                - name: on_call_roll_back
                  type: http
                  connector-id: fleet
                  effect: {summary: Roll back the release}
                  with: {method: POST, path: "/hosts/{{ inputs.host }}/roll-back"}
            - match: restart
              steps:
                - name: on_call_restart
                  type: http
                  connector-id: fleet
                  effect: {summary: Restart the host}
                  with: {method: POST, path: "/hosts/{{ inputs.host }}/restart"}

  - name: roll_back
    type: http
    connector-id: fleet
    effect: {summary: Roll back the release}
    with: {method: POST, path: "/hosts/{{ inputs.host }}/roll-back"}
