# yaml-language-server: $schema=../../schemas/scenario.schema.json
- name: the team rolls the release back
  run: on-call-escalation
  inputs: &alert {host: web-3, alert: Errors have tripled.}
  answers: [{by: maya, approved: true}]
  expect:
    outcome: succeeded
    writes: [{connector: fleet, call: POST /hosts/web-3/roll-back}]

- name: the person on call chooses once the team has not answered
  run: on-call-escalation
  inputs: *alert
  answers:
    - wait: 20s
    - {by: maya, approved: true, values: {action: restart}}
  expect:
    outcome: succeeded
    policies: [default, on-call]
    writes: [{connector: fleet, call: POST /hosts/web-3/restart}]
