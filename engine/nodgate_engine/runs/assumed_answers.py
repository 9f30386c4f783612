"""A gate's answer as a preview has to take it: unknown, like all that is worked out from it."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from nodgate_engine.expressions import Path, Pending
from nodgate_engine.runs.computing import compute
from nodgate_engine.runs.context import overlaps
from nodgate_engine.runs.records import Grant
from nodgate_engine.runs.scope import Place
from nodgate_engine.runs.walker import Walker
from nodgate_engine.workflow.steps import DataSet, Loop, Parallel, Pure


@dataclass(frozen=True, slots=True)
class OpenMap(Pending):
    """A form's answer. Each field has a slot, and as a field may be left blank, so has the whole."""

    fields: Mapping[str, Any] = field(default_factory=dict)

    def child(self, key: str | int) -> Any:
        return self.fields.get(str(key), Pending(self.label).child(key))


def form_output(output: Mapping[str, Any]) -> OpenMap:
    label = f"answer: {', '.join(output['response'])}"
    return OpenMap(label, {**output, "response": OpenMap(label, output["response"])})


def forget_last_answer(preview: Walker, grant: Grant) -> None:
    """When a gate asks again, its card must not promise what data steps made of the last answer."""
    state, steps = preview.checkpoint, preview.definition.by_name.values()
    loops = (step for step in steps if isinstance(step, Loop | Parallel) and step.name not in grant.path)
    looped = {member.name for loop in loops for member in loop.family}
    stale: set[Path] = {("steps", grant.step)}
    for step in steps if grant.request_id else ():
        if not isinstance(step, Pure) or step.name in looped or "output" not in state.steps.get(step.name, {}):
            continue
        keys: list[Path] = [("variables", key) for key in step.with_] if isinstance(step, DataSet) else []
        if not overlaps(step.reads, stale):
            if overlaps(keys, stale):  # the latest write still wins
                state.variables.update(state.steps[step.name]["output"])
        elif not overlaps(step.reads, keys):  # a counter would count twice
            state.steps[step.name] = {"output": compute(preview, step, Place(grant.path, grant.names))}
            stale.update([("steps", step.name), *keys])
