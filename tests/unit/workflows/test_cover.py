"""A write that its connector would refuse is named at load, with the fix."""

ASKS = 'message: "Go ahead?\\nIt is urgent."'
GATE = f"type: waitForApproval, with: {{{ASKS}}}"
WRITE = "type: http, connector-id: fleet, with: {method: POST}"
PAY = "type: http, connector-id: bank, with: {method: POST}"


def test_a_gate_covers_only_writes_that_can_follow_it(assert_marked):
    assert_marked(f"""
        - {{name: first, {WRITE}}}  #! `connectors.fleet.unapproved_writes: true`
        - {{name: allowed, type: http, connector-id: log, with: {{method: POST}}}}
        - {{name: bare, type: http, with: {{method: POST, url: "https://a.example"}}}}  #! through a connector
        - name: each
          type: foreach
          foreach: [1]
          steps: [{{name: in_loop, {GATE}}}, {{name: looped, {WRITE}}}]
        - {{name: after_loop, {WRITE}}}  #! no gate covers
        - {{name: on_its_answer, {WRITE}, if: "steps.in_loop.output.approved: true"}}  #! no gate covers
        - name: read
          type: http
          connector-id: fleet
          on-failure: {{fallback: [{{name: in_fallback, {GATE}}}, {{name: rescue, {WRITE}}}]}}
        - {{name: after_fallback, {WRITE}}}  #! no gate covers
        - name: risky
          type: if
          condition: "inputs.host: db"
          steps: [{{name: in_branch, {GATE}}}, {{name: asked, {WRITE}}}]
          else: [{{name: other_branch, {WRITE}}}]  #! no gate covers
        - {{name: last, {GATE}, on-failure: {{fallback: [{{name: anyway, {WRITE}}}]}}}}  #? whenever its gate is skipped
    """)


def test_a_write_that_runs_only_when_its_gate_has_asked_is_covered(assert_marked):
    assert_marked(f"""
        - {{name: review, {GATE}, if: "inputs.host: db"}}
        - {{name: same_condition, {WRITE}, if: "inputs.host: db"}}
        - {{name: on_yes, {WRITE}, if: "steps.review.output.approved: true"}}
        - {{name: on_no, {WRITE}, if: "steps.review.output.approved: false"}}
        - {{name: unless_no, {WRITE}, if: "not steps.review.output.approved: false"}}  #? whenever its gate is skipped
        - name: route
          type: switch
          expression: "{{{{ steps.review.output.approved }}}}"
          cases: [{{match: true, steps: [{{name: in_case, {WRITE}}}]}}]
          default: [{{name: by_default, {WRITE}}}]  #? whenever its gate is skipped
        - name: either
          type: if
          condition: "inputs.host: web"
          steps: [{{name: one, {GATE}}}]
          else: [{{name: stop, type: workflow.fail}}]
        - {{name: afterwards, {WRITE}}}
    """)


def test_a_timeout_covers_nothing(assert_marked):
    assert_marked(f"""
        - name: review
          type: waitForApproval
          with: {{{ASKS}}}
          on-failure:
            continue: true
            fallback: [{{name: anyway, {WRITE}}}]  #! no gate covers
        - {{name: on_yes, {WRITE}, if: "steps.review.output.approved: true"}}
        - {{name: otherwise, {WRITE}, if: "steps.review.output.approved: false"}}  #? nobody answers
        - {{name: on_no, {WRITE}, if: "steps.review.output.approved: false and not steps.review.error: *"}}
    """)


def test_a_gate_whose_policy_the_connector_would_refuse_is_an_error(assert_marked):
    assert_marked(f"""
        - {{name: form, type: waitForInput, with: {{{ASKS}, policy: payments}}}}
        - {{name: review, {GATE}}}
        - {{name: pay, {PAY}}}  #! `policy: payments`
        - name: hold
          type: http
          connector-id: fleet
          with: {{method: POST}}
          compensate: {{connector-id: bank, with: {{method: POST}}}}  #! `policy: payments`
        - {{name: finance, type: waitForApproval, with: {{{ASKS}, policy: payments}}}}
        - {{name: pay_at_last, {PAY}}}
    """)


def test_a_write_cannot_pass_for_a_read_or_ride_on_an_allowed_one(assert_marked):
    assert_marked(f"""
        - {{name: search, {WRITE}, effect: {{read-only: true}}}}
        - {{name: wipe, {WRITE.replace("POST", "DELETE")}, effect: {{read-only: true}}}}  #! a write
        - {{name: pay, {PAY}, effect: {{read-only: true}}}}  #! only GET and HEAD
        - name: note
          type: http
          connector-id: log
          with: {{method: POST}}
          reconcile: {{connector-id: fleet, with: {{method: PUT}}, succeeded-when: "response.status: 200"}}  #! a write
          compensate: {{connector-id: fleet, with: {{method: POST}}}}  #! no gate covers
    """)
