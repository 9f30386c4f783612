# The press team's: a report that takes several messages, and a file, to two platforms.
name: Bulletin
triggers:
  - type: manual
    inputs:
      properties: {job: {type: string}, draft: {type: string}, figures: {type: file}}
      required: [job, draft, figures]
steps:
  - name: review
    type: waitForApproval
    with:
      message: "## Send {{ inputs.job }}?"
  - name: send
    type: chat.send
    timeout: 2s
    with:
      to: ["slack:C0NEWS", "connector:readers"]
      markdown: "{{ inputs.draft }}"
      files: ["${{ inputs.figures }}"]
    on-failure:
      retry: {max-attempts: 3, delay: 100ms}
