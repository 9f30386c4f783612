"""The proxy's rules file: which calls pass, which are refused and which wait for a person."""

from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, field_validator, model_validator

from nodgate_bot.mcp.tickets import LONGEST_KEPT
from nodgate_bot.setting_types import ONE_OR_MORE, matching
from nodgate_engine.expressions import ExpressionError, condition_reads, evaluate_strict
from nodgate_engine.values import Duration, Setting
from nodgate_engine.workflow.document import BadFile, Document, Fault, read_text, suggestion

Names = Annotated[tuple[str, ...], ONE_OR_MORE]


class Rule(Setting):
    """What happens to calls of some tools, if a condition holds."""

    tool: Names = Field(min_length=1)
    when: str | None = Field(default=None, pattern=r"\S")
    then: Literal["allow", "deny", "ask"]
    reason: str = Field(default="", max_length=1000)
    policy: str | None = None
    secret: Names = ()
    editable: Names = ()
    timeout: Duration = Field(default=24 * 3600.0, gt=0, lt=LONGEST_KEPT)

    @field_validator("when")
    @classmethod
    def _readable(cls, when: str | None) -> str | None:
        try:
            roots = {str(path[0]) for path in condition_reads(when or "") if path}
        except ExpressionError as error:
            raise ValueError(str(error)) from None
        if unknown := roots - {"arguments", "tool", "now"}:
            raise ValueError(f"there is no `{min(unknown)}` to read; write `arguments.{min(unknown)}`")
        return when

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        only_for_ask = self.model_fields_set & {"policy", "editable", "timeout"}
        if self.then != "ask" and only_for_ask:
            raise ValueError(f"`{min(only_for_ask)}` needs `then: ask`; remove it")
        if both := set(self.secret) & set(self.editable):
            raise ValueError(f"`{min(both)}` is secret, so an approver could not see it to edit it")
        return self

    @property
    def reads(self) -> set[str]:
        """The arguments that the condition reads."""
        paths = condition_reads(self.when or "")
        return {str(path[1]) for path in paths if len(path) > 1 and path[0] == "arguments"}

    def covers(self, tool: str) -> bool:
        return any(fnmatchcase(tool, pattern) for pattern in self.tool)

    def holds(self, tool: str, arguments: dict[str, Any]) -> bool:
        if self.when is None:
            return True
        # KQL is content with one item of a list, which would let the other items through unasked.
        is_kql = not self.when.lstrip().startswith("${{")
        if self.then == "allow" and is_kql and any(_holds_a_list(arguments.get(name)) for name in self.reads):
            return False
        return evaluate_strict(self.when, {"tool": tool, "arguments": arguments}) is True


class _File(Setting):
    name: Annotated[str, AfterValidator(matching(r"[\w-]{1,40}", "use up to 40 letters, digits, _ or -, no spaces"))]
    call_timeout: Duration = Field(default=600.0, gt=0)
    rules: tuple[Rule, ...] = ()


_ASK = Rule.model_validate({"tool": "*", "then": "ask"})
_DENY_IN_DOUBT = Rule.model_validate(
    {"tool": "*", "then": "deny", "reason": "a rule's condition cannot be worked out for these arguments"}
)


class Rules:
    """The rules in a file. The first that fits a call decides, and if none does, a person is asked."""

    def __init__(self, path: Path) -> None:
        self._document = Document(read_text(path), str(path))
        file = self._document.parse(_File)
        self.name = file.name
        self.call_timeout = file.call_timeout
        self._rules = file.rules

    def choose(self, tool: str, arguments: dict[str, Any]) -> Rule:
        """The rule for this call. A condition that cannot be worked out denies it."""
        try:
            return next((rule for rule in self._rules_for(tool) if rule.holds(tool, arguments)), _ASK)
        except ExpressionError:  # its words may quote a secret argument
            return _DENY_IN_DOUBT

    def secrets(self, tool: str) -> set[str]:
        """The tool's secret arguments, by all of its rules: a secret does not depend on which one fits."""
        return {name for rule in self._rules_for(tool) for name in rule.secret}

    def always_denies(self, tool: str) -> bool:
        """Whether no call of this tool could pass, so that it need not be listed."""
        deciding = (rule for rule in self._rules_for(tool) if rule.then != "deny" or rule.when is None)
        return next(deciding, _ASK).then == "deny"

    def check_against(self, schemas: Mapping[str, Mapping[str, Any]]) -> list[Fault]:
        """Compare the rules with the server's tools, and return warnings.

        A misspelt argument is an error, as it would show a secret or disarm a denial.
        """
        faults = list(self._mismatches(schemas))
        if errors := [fault for fault in faults if not fault.warning]:
            raise BadFile(errors)
        return faults

    def _mismatches(self, schemas: Mapping[str, Mapping[str, Any]]) -> Iterator[Fault]:
        for index, rule in enumerate(self._rules):
            for pattern in rule.tool:
                if not any(fnmatchcase(tool, pattern) for tool in schemas):
                    problem = f"the server has no tool `{pattern}`{suggestion(pattern, schemas)}"
                    yield self._document.fault(("rules", index, "tool"), problem, warning=True)
            covered = [schema for tool, schema in schemas.items() if rule.covers(tool)]
            known = {name for schema in covered for name in schema.get("properties", {})}
            if not known or any(schema.get("additionalProperties") for schema in covered):
                continue  # any name may be an argument
            for key, names in (("secret", rule.secret), ("editable", rule.editable), ("when", rule.reads)):
                for name in set(names) - known:
                    problem = f"no tool of this rule takes `{name}`{suggestion(name, known) or '; remove it'}"
                    yield self._document.fault(("rules", index, key), problem)

    def _rules_for(self, tool: str) -> Iterator[Rule]:
        return (rule for rule in self._rules if rule.covers(tool))


def _holds_a_list(value: Any) -> bool:
    if isinstance(value, dict):
        return any(map(_holds_a_list, value.values()))
    return isinstance(value, list)
