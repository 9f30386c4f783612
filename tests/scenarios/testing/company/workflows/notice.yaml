name: Notice
triggers: [{type: manual}]
steps:
  - {name: review, type: waitForApproval, with: {message: "Tell everyone?", policy: notice}}
  - {name: tell, type: chat.send, with: {to: ["feishu:oc_all"], markdown: "**Closed** on Friday"}}
