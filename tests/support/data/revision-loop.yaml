name: Report with one round of changes
triggers: [{type: manual, inputs: [{name: draft, type: string, required: true}]}]
steps:
  - name: first
    type: waitForInput
    with:
      message: "## Publish?\n{{ inputs.draft }}"
      schema: {properties: {verdict: {enum: [publish, changes]}}, required: [verdict]}
  - name: second
    type: waitForApproval
    if: "steps.first.output.response.verdict: changes"
    with: {message: "## Publish the revision?\n{{ inputs.draft }}"}
  - {name: post, type: slack2.sendMessage, with: {channel: C0ALL, text: "{{ inputs.draft }}"}}
