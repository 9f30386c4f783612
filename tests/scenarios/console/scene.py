"""A gateway with something on every page, and someone else's text in every place that takes it."""

from dataclasses import dataclass

from nodgate_bot.console.app import PAGES
from nodgate_engine.people import Actor
from tests.scenarios.failures.kit import the_case
from tests.support.rig import workflow

MARK = "zq7"
MARKUP = (
    f'</textarea></pre>"><img src=x onerror="document.title=1"><script>document.title=1</script>{MARK} {{{{ 6*7 }}}}'
)

REPORT = workflow(
    """
    - name: review
      type: waitForApproval
      with:
        message: "{{ inputs.title }}\\n{{ inputs.why }}"
        editable: [draft]
    - name: publish
      type: http
      connector-id: other
      effect: {summary: Post to the company's news page, irreversible: true}
      with: {method: POST, path: /news, body: {text: "{{ inputs.draft }}"}}
    """,
    """
    inputs:
      - {name: title, type: string, default: Publish the weekly report?}
      - {name: why, type: string, default: The figures match the ledger.}
      - {name: draft, type: string, default: Orders rose 12% to 4180.}
    """,
)


@dataclass
class Scene:
    run: str
    request: str
    fingerprint: str
    held_run: str
    held_request: str
    case: str
    started: str
    """A run that Ann started by hand."""

    def paths(self, page):
        """The page's path with each id that could mean something to it."""
        ids = {"requests": (self.request, self.held_request), "runs": (self.run, self.held_run), "cases": (self.case,)}
        ids |= {"start": ("test",), "started": (self.started,)}
        before, brace, rest = page.path.partition("{")
        subjects = ids.get(page.path.split("/")[1], ("default",)) if brace else ("",)
        return [before + subject + rest.partition("}")[2].replace("{file_id}", "file_0") for subject in subjects]

    @property
    def every_view(self):
        """The pages that someone signed in can open."""
        pages = [page for page in PAGES if page.method == "GET" and page.access != "anyone"]
        downloads = ("{file_id}", "/evidence", ".csv")
        return [path for page in pages if not page.path.endswith(downloads) for path in self.paths(page)]


async def set_scene(rig, text=MARKUP, **config):
    places = ["slack:C0OPS", "slack:C0MISSING"]
    await rig.start(REPORT, policies={"default": {"notify": places}}, starters={"test": ["ann"]}, **config)
    rig.other.answer("/news", (500, {"error": text}, {}), 200)
    held = await rig.run(title=text, why=text, draft=text)
    answered = await rig.answer(held, approved=True, notes=text)
    case = await the_case(rig)
    run = await rig.run(title=text, why=text)
    amended = await rig.call("POST", f"/api/workflows/executions/{run}/amend", {"inputs": {"draft": text}})
    lent = await rig.call("POST", "/api/delegations", {"delegate": "lina", "for": "1h"}, key="bob")
    assert (amended.status, lent.status) == (200, 201)
    ann = rig.engine.principal(Actor.from_console("ann", "password"))
    started = await rig.engine.starts.start(ann, "test", {"why": text}, "form")
    request = (await rig.settled(run))["requests"][-1]
    return Scene(run, request["id"], request["fingerprint"], held, answered["requests"][0]["id"], case["id"], started)
