name: Hello
triggers: [{type: manual}]
steps:
  - name: review
    type: waitForApproval
    with: {message: "Does this reach you?\nRun {{ execution.id }} is a test, and sends nothing."}
