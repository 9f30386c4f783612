"""Every fault of a file is reported at once, on its own line, and nothing else is."""

import pytest

GATE = 'type: waitForApproval, with: {message: "Go ahead?\\nIt is urgent."}'


@pytest.mark.parametrize(
    ("condition", "words"),
    [
        ("steps.gate.output.approved: True", "true"),
        ("steps.gate.output.approved", "steps.gate.output.approved: true"),
        ("steps.gate.output.approved == true", "steps.gate.output.approved: true"),
        ("inputs.host: 'web'", '"web"'),
        ("{{ inputs.host }}: web", "write the path itself"),
        ("not steps.gaet.output.approved: false", "did you mean `gate`"),
        ("not steps.gate.output.aproved: false", "has no `aproved`"),
        ("not input.host: web", "did you mean `inputs`"),
    ],
)
def test_a_condition_that_cannot_mean_what_it_seems_to_shows_the_right_spelling(assert_marked, condition, words):
    assert_marked(f"""
        - {{name: gate, {GATE}}}
        - name: log
          type: console
          if: "{condition}"  #! {words}
    """)


def test_unknown_names_of_every_kind(assert_marked):
    assert_marked("""
        - name: a
          type: htpp  #! did you mean `http`
        - name: b
          type: elasticsearch.search  #! with an `http` step
        - name: c
          type: github.searchCode  #! `github` connector
        - name: d
          type: http
          connector-id: flet  #! did you mean `fleet`
          with:
            path: "/{{ inputs.hots }}"  #! did you mean `host`
        - name: d  #! already named
          type: workflow.execute
          with:
            workflow-id: chlid  #! did you mean `child`
        - name: gate
          type: waitForApproval
          with:
            message: "Pay {{ inputs.host }}?"
            policy: payment  #! did you mean `payments`
        - name: e
          type: http
          connector-id: fleet
          with: {method: POST}
          compensate:
            with: {method: DELETE}
            reconcile:
              connector-id: gone  #! no connector `gone`
              with: {path: /undone}
              succeeded-when: "response.status: 200"
    """)


def test_one_fault_in_a_step_does_not_hide_its_others(assert_marked):
    assert_marked("""
        - name: a
          type: http
          timeuot: 5s  #! did you mean `timeout`
          connector-id: flet  #! did you mean `fleet`
          foreach: [1, 2]
          with:
            path: "/{{ foreach.item }}/{{ steps.gone.output }}"  #! no step named `gone`
        - name: b
          type: cases.addComment  #! only Elastic
          with:
            comment: "{{ inputs.host"  #! }}
    """)


def test_a_fault_deep_in_a_text_or_a_loop_has_its_own_line(assert_marked):
    assert_marked("""
        - name: each
          type: foreach
          foreach: [1]
          iteration-on-failure:
            retry: {max-attempts: 2}  #? `retry` is ignored
            fallback:
              - name: odd
                type: consoel  #! did you mean `console`
          steps:
            - name: log
              type: console
              with:
                message: |
                  {{ inputs.host }}

                  {{ steps.gone.output }}  #! no step named `gone`
    """)


def test_paths_that_are_empty_where_they_are_read(assert_marked):
    assert_marked("""
        - {name: a, type: console, with: {message: "{{ steps.set.output }}"}}  #! has not run yet
        - {name: set, type: data.set, with: {count: 1}}
        - {name: b, type: console, with: {message: "{{ variables.cuont }}"}}  #! did you mean `count`
        - {name: c, type: console, with: {message: "{{ foreach.item }}"}}  #! outside a `foreach`
        - name: poll
          type: while
          condition: "not steps.last.output: done"
          steps:
            - {name: first, type: console, with: {message: "{{ steps.last.output }} {{ while.iteration }}"}}
            - {name: last, type: console, foreach: [1], with: {message: "{{ foreach.item }} {{ variables.count }}"}}
    """)


def test_what_is_always_empty_is_an_error_unless_it_has_a_default(assert_marked):
    assert_marked("""
        - {name: a, type: console, with: {message: "{{ input.host }}"}}  #! did you mean `inputs`
        - {name: b, type: console, with: {message: "{{ consts.team }}"}}  #! declares no `team`
        - {name: c, type: console, with: {message: "{{ consts.team | default: 'ops' }}"}}  #? declares no `team`
        - {name: d, type: console, with: {message: "{{ inputs.reason }} {{ inputs.size }}"}}  #? declare it
    """)


def test_a_compensation_says_its_method(assert_marked):
    assert_marked("""
        - name: a
          type: http
          connector-id: log
          with: {method: POST}
          compensate: {with: {path: /undo}}  #! give its `method`
        - {name: b, type: http, connector-id: log, with: {method: POST}, compensate: {with: {method: GET}}}
    """)


def test_secrets_are_refused_and_placeholders_are_not(assert_marked):
    assert_marked("""
        - name: read
          type: http
          connector-id: fleet
          description: uses a-configured-secret  #! looks like a secret
          with:
            url: https://ann:made-up-password@fleet.example  #! looks like a secret
            headers:
              Authorization: Bearer m4deUp0nlyForThisTest  #! looks like a secret
              X-Api-Key: YOUR-API-KEY-1234
              X-Token: "{{ inputs.host }}"
    """)


def test_cards_that_are_hard_to_decide(assert_marked):
    assert_marked("""
        - name: buried
          type: waitForApproval
          with:
            message: "Hello from {{ inputs.host }}"  #? does not lead with the decision
        - name: bare
          type: waitForInput
          with:
            message: 可以发布吗？  #? shows no evidence
            schema:  #? has 4 fields
              properties: {a: {}, b: {}, c: {}, d: {}}
        - name: sound
          type: waitForInput
          with: {message: "## Restart\\nIt hangs.", schema: {properties: {a: {}, b: {}, c: {}}}}
    """)
