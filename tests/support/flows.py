"""Small workflows that many tests share."""

from tests.support.rig import workflow

GATE = "- {name: review, type: waitForApproval, with: {message: Go ahead?}}"


def post(name, body="{}", extra=""):
    """One step that writes to the rig's other system, at a path named after the step."""
    return (
        f"- {{name: {name}, type: http, connector-id: other, with: {{method: POST, path: /{name}, body: {body}}}"
        f"{', ' + extra if extra else ''}}}"
    )


def flow(*steps, top=""):
    return workflow("\n".join(steps), top)


GATED_WRITE = flow(GATE, post("act"))

PAYMENT = workflow(
    """
    - {name: load, type: http, connector-id: other, with: {path: /order}}
    - {name: derive, type: data.set, with: {euros: "${{ steps.load.output.data.cents | divided_by: 100 }}"}}
    - name: review
      type: waitForApproval
      with:
        message: "Pay {{ variables.euros }} euros?\\nFor {{ inputs.memo }}"
        watch: [steps.load.output.data.cents]
        editable: [memo]
    - name: pay
      type: http
      connector-id: other
      with:
        method: POST
        path: /pay
        body: {cents: "${{ steps.load.output.data.cents }}", euros: "${{ variables.euros }}", memo: "{{ inputs.memo }}"}
    """,
    "inputs: [{name: memo, type: string, default: rent}, {name: account, type: string}]",
)


def written(rig):
    return [each.path for each in rig.other.writes]
