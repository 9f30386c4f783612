# Each of these is true of the company, and so must pass.
- name: each stage asks its own people, and groups have the members given
  run: refund
  inputs: {cents: 15000}
  on_behalf_of: [bob]
  groups: {"slack-group:S0FIN": [cat, "slack:U0DAN"], "wecom-department:3": [李娜]}
  answers:
    - {by: bob, approved: true, refused: requester}
    - {by: cat, approved: true, refused: true}
    - expect: {waiting_for: [ann]}
    - {by: ann, approved: true}
    - expect: {outcome: waiting, waiting_for: [cat, 李娜, "slack:U0DAN"], writes: []}
    - {by: "slack:U0DAN", approved: true, note: 好}
  expect:
    outcome: succeeded
    asked: [ann, cat, 李娜, "slack:U0DAN"]
    policies: [large]
    writes: [{connector: payments, call: POST /refunds, body: {cents: 15000, note: 好, run: run_<any>}}]

- name: an edit is asked afresh, and replies come in turn
  run: refund
  inputs: {cents: 9000}
  replies:
    - {connector: payments, fault: down, times: 3}
    - {connector: payments, status: 503}
    - {connector: payments, status: 200}
  answers:
    - {by: ann, approved: true, refused: over-limit}
    - {by: bob, edit: {cents: 4000}}
    - {by: bob, approved: true, refused: requester}
    - {by: ann, approved: true}
  expect:
    outcome: succeeded
    writes: [{connector: payments, body: {cents: 4000, note: "", run: <any>}, times: 2}]

- name: whoever it escalates to during a wait has been asked
  run: refund
  inputs: {cents: 100}
  answers:
    - wait: 119m
    - expect: {asked: [ann, bob]}
    - wait: 3d
    - {by: cat, approved: true, refused: closed}
  expect: {outcome: expired, asked: [ann, bob, cat]}

- name: earlier runs spend the budget
  earlier:
    - {run: refund, inputs: {cents: 7000}, answers: [{by: bob, approved: true}], times: 2}
    - {action: gift, arguments: {cents: 6000}, answers: [{by: bob, approved: true}]}
  run: refund
  inputs: {cents: 1}
  expect: {outcome: refused, error: budget}

- name: a direct action is carried out as amended, and an earlier run's write is not its own
  caller: other
  earlier:
    - {run: refund, inputs: {cents: 10}, answers: [{by: bob, approved: true}]}
    - {run: refund, inputs: {cents: 20}, expect: {outcome: waiting}}
  action: gift
  arguments: {cents: 100, to: Dan}
  files: [passing.yaml]
  answers:
    - amend: {cents: 200}
    - {by: ann, approved: true}
  expect:
    outcome: succeeded
    writes: [{action: gift, body: {cents: 200, to: Dan}}]

- name: a wait step passes by itself, and a child's gate is answered too
  run: release
  replies:
    - {connector: payments, call: GET /state}
    - {connector: payments, call: POST /refunds, fault: lose-reply}
  answers:
    - {by: cat, approved: true}
    - {by: ann, approved: true}
  expect:
    outcome: unknown
    policies: [release, default]
    writes:
      - connector: "slack:app"
        call: POST /chat.postMessage
        body: {channel: C0OPS, text: Releasing now, parse: none, unfurl_links: false, unfurl_media: false}
      - {connector: payments, call: POST /refunds}

- name: someone who starts it by hand can withdraw it, but not approve it
  run: refund
  caller: ann
  inputs: {cents: 100}
  answers:
    - {by: ann, approved: true, refused: requester}
    - {amend: {cents: 200}, refused: not-allowed} # until changes are requested
    - cancel: true
  expect: {outcome: cancelled, writes: []}

- name: a Feishu department approves, and a Feishu chat is told
  run: notice
  groups: {"feishu-department:od-sales": [李娜, "feishu:ou_dan"]}
  answers:
    - {by: ann, approved: true, refused: not-approver}
    - expect: {waiting_for: [李娜, "feishu:ou_dan"], writes: []}
    - {by: 李娜, approved: true}
  expect:
    outcome: succeeded
    writes: [{to: "feishu:oc_all", text: "**Closed** on Friday"}]
