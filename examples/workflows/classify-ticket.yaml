# yaml-language-server: $schema=../../schemas/workflow.schema.json
name: Classify a ticket
description: An agent proposes a queue for a ticket. A person is asked only when the agent is unsure.

triggers:
  - type: manual
    inputs:
      properties:
        ticket: {type: string, title: The ticket, minLength: 1, maxLength: 2000}
        queue: {type: string, title: The agent's guess, enum: [billing, security, technical]}
        confidence: {type: number, title: Its confidence (below 0.8 asks), minimum: 0, maximum: 1}
      required: [ticket, queue, confidence]

steps:
  - name: unsure
    type: if
    condition: "inputs.confidence < 0.8"
    steps:
      # With no `approved` field this is a form: submitting it lets the run go on.
      - name: ask
        type: waitForInput
        timeout: 4h
        with:
          message: |
            ## Which queue is this ticket for?
            {{ inputs.ticket }}

            The agent guesses {{ inputs.queue }}, with confidence {{ inputs.confidence }}.
          schema:
            properties:
              queue: {type: string, title: Queue, enum: [billing, security, technical]}
            required: [queue]

  # The caller reads this from the execution's `outputs`.
  - name: result
    type: workflow.output
    with:
      queue: "{{ steps.ask.output.response.queue | default: inputs.queue }}"
      decided_by: "{{ steps.ask.output.respondedBy | default: 'the agent' }}"
