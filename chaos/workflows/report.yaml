# A report to a webhook, with short waits. There is one copy for each value of PLATFORM.
name: Report
triggers:
  - type: manual
    inputs: {properties: {job: {type: string}}, required: [job]}
steps:
  - name: review
    type: waitForInput
    timeout: 24h # as the other gates, or in a line at Slack its cards would wait behind all of theirs
    with:
      policy: PLATFORM
      message: "## Publish {{ inputs.job }}?\nSales rose 4%."
      schema:
        properties: {approved: {type: boolean}, notes: {type: string, maxLength: 200}}
        required: [approved]
  - name: publish
    type: http
    connector-id: report-PLATFORM
    with:
      method: POST
      body:
        msgtype: text
        text: {content: "{{ inputs.job }} by {{ steps.review.output.respondedBy }}"}
    on-failure:
      retry: {max-attempts: 3, delay: 100ms}
