# A pattern that backtracks for ever on a branch name with a dot in it.
name: Deploy a branch
triggers:
  - type: manual
    inputs:
      properties:
        branch: {type: string, maxLength: 100, pattern: "^([a-z0-9]+[-_/]?)+$"}
steps:
  - {name: review, type: waitForApproval, with: {message: "Deploy {{ inputs.branch }}?"}}
