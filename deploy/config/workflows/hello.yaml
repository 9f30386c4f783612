name: Hello
triggers: [{type: manual}]
steps:
  - {name: review, type: waitForApproval, with: {message: Does this reach you?}}
