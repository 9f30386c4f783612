# yaml-language-server: $schema=../../schemas/workflow.schema.json
name: Weekly report
description: An agent drafts a report. Once a person approves it, it goes to the team's WeCom group.

triggers:
  - type: manual
    inputs:
      properties:
        draft:
          type: string
          title: The agent's draft
          minLength: 1
          maxLength: 10000
      required: [draft]

steps:
  - name: review
    type: waitForInput
    timeout: 24h
    with:
      message: |
        ## Publish the weekly report?
        {{ inputs.draft }}
      schema:
        properties:
          approved: {type: boolean}
          notes: {type: string, description: At most 200 characters., maxLength: 200}
        required: [approved]

  # No `if` is needed: a rejection or a timeout withholds every step after the gate.
  - name: publish
    type: http
    connector-id: team-group
    effect:
      summary: Post to the team's group
      irreversible: true
    with:
      method: POST
      body:
        msgtype: text
        text:
          content: |-
            {{ inputs.draft }}

            Approved by {{ steps.review.output.respondedBy }}
            Note: {{ steps.review.output.response.notes }}
          mentioned_list: ["@all"]
