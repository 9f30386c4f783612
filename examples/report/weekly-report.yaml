# yaml-language-server: $schema=../../schemas/workflow.schema.json
name: Weekly report
description: An agent drafts a report. Once a person approves it, it goes to a Slack channel and a WeCom group.

triggers:
  - type: manual
    inputs:
      properties:
        draft: {type: string, title: The agent's draft, minLength: 1, maxLength: 20000}
        chart: {type: file, title: Chart}
        figures: {type: file, title: Figures}
      required: [draft, chart, figures]

steps:
  - name: review
    type: waitForApproval
    with:
      # On lines of its own, the draft keeps its headings, tables and lists.
      message: |
        ## Publish the weekly report?
        {{ inputs.draft }}
      revisable: true # the reviewer may send it back with a note

  # No `if` is needed: a rejection or a timeout withholds every step after the gate.
  - name: publish
    type: chat.send
    with:
      to: ["slack:C0TEAM", "connector:team-group"]
      markdown: "{{ inputs.draft }}"
      files: ["${{ inputs.chart }}", "${{ inputs.figures }}"]
      mention: [all]
