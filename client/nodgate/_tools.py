"""What the framework adapters share: the question for a tool call, and what a model is told if it does not run."""

import json
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, cast

from nodgate._client import Client
from nodgate._errors import AlreadyClaimed, Cancelled, Expired, NodgateError, Rejected, StillPending
from nodgate._protocol import Options, Question

ERRORS_FOR_THE_MODEL = (Rejected, Expired, Cancelled, AlreadyClaimed)
"""These go to the model. Any other error stops the run, which can then be tried again without losing the approval."""

_BY_ARGUMENT = ("secret", "editable")


@contextmanager
def needs_extra(name: str) -> Iterator[None]:
    """Wrap the imports of a framework, so that a missing one says which extra to install."""
    try:
        yield
    except ImportError as error:
        raise ImportError(f"this adapter needs an extra ({error}); run: pip install 'nodgate[{name}]'") from error


class ToolGate:
    """One set of options for several tools. `secret` and `editable` apply to the tools that have such an argument."""

    def __init__(self, client: Client | None, pause: bool, options: Options) -> None:
        self.client = client or Client()
        self.pause = pause
        self._template = Question("", {}, options)

    def check(self, parameters: Collection[str]) -> None:
        """Refuse an option that names a parameter which no tool has."""
        for option in _BY_ARGUMENT:
            if unknown := set(self._template.names(option)) - set(parameters):
                raise TypeError(f"`{option}` names `{min(unknown)}`, which is no parameter of a gated tool")

    @property
    def secrets(self) -> list[str]:
        return self._template.names("secret")

    def question(
        self,
        name: str,
        description: str | None,
        arguments: Mapping[str, Any],
        call: list[Any] | None,
        source: Any = None,
        aliases: Mapping[str, str] | None = None,
    ) -> Question:
        """Build the question for one tool call.

        `call` tells this call from all others. The model's call id alone does not: models reuse them. `source` is
        what the model wrote. An option may name an argument by its alias.
        """
        own = {}
        for option in _BY_ARGUMENT:
            named = self._template.names(option)
            own[option] = [each for each in arguments if each in named or (aliases or {}).get(each) in named]
        options = {"message": (description or "").strip().partition("\n\n")[0], **self._template.options, **own}
        key = None if call is None else json.dumps([name, *call], default=str)
        return Question(name, arguments, cast(Options, options), key, source, shows_excluded=source is not None)


def waiting_for(pending: StillPending) -> dict[str, Any]:
    """What a paused run is told about its request."""
    return {"approval_id": pending.approval_id, "url": pending.url}


def succeeded_before(answer: NodgateError) -> bool:
    return isinstance(answer, AlreadyClaimed) and answer.outcome == "succeeded"


def ask_to_correct(problem: object) -> str:
    return f"The tool did not run. Correct its arguments: {problem}"


def tell_the_model(answer: NodgateError) -> Any:
    """What the model gets in place of the tool's result."""
    if not isinstance(answer, AlreadyClaimed):
        return f"The tool did not run: {answer}\nDo not repeat this call unless the user asks you to."
    if succeeded_before(answer):
        return "This call has already run, and it succeeded." if answer.result is None else answer.result
    if answer.outcome == "failed":
        return "This call has already run, and it failed. It was not run again."
    return "This call has already started and may have taken effect. Do not repeat it; tell the user."
