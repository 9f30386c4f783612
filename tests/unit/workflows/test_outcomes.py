HOLD = """
- {name: first, type: waitForApproval, with: {message: "Hold it?\\nStock is low."}}
- name: hold
  type: http
  connector-id: fleet
  with: {method: POST, path: /holds}
  effect: {outcome-timeout: 1h}
  compensate: {with: {method: POST, path: /release}}
- {name: second, type: waitForApproval, with: {message: "Ship it?\\nIt is paid for."}}
"""


def write(name, path, more=""):
    return f"{{name: {name}, type: http, connector-id: fleet, with: {{method: POST, path: {path}}}{more}}}"


def test_a_branch_that_may_undo_a_hold_a_second_time_is_named(assert_marked):
    declined = ", if: 'steps.second.output.approved: false'"
    assert_marked(f"""{HOLD}
- {write("cancel", "/cancel", declined)}  #? also sends the `compensate` of `hold`
- {write("same", "/release", declined)}
- name: route
  type: if
  condition: "${{{{ steps.second.output.response.approved }}}}"
  steps:
    - {write("ship", "/ship")}
  else:
    - {write("drop", "/drop")}  #? if `drop` undoes the same thing
""")


def test_a_test_of_the_status_of_a_write_that_is_reported_on_is_named(assert_marked):
    assert_marked(f"""{HOLD}
- {write("ship", "/ship", ", if: 'steps.hold.output.status: 200'")}  #? test its `output.data`
- {write("bill", "/bill", ", if: 'steps.ship.output.status: 200'")}
""")
