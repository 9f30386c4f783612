"""The names in a scenario, held against the configuration before anything runs."""

from collections.abc import Collection, Iterator

from nodgate_bot.sandbox.gateway import Sandbox
from nodgate_bot.sandbox.replies import problem_with
from nodgate_bot.sandbox.scenarios.files import Place
from nodgate_bot.sandbox.scenarios.format import Earlier, Expect, Scenario
from nodgate_engine.calls import platform_of_app
from nodgate_engine.errors import NodgateError
from nodgate_engine.people import Address
from nodgate_engine.workflow.document import Fault, suggestion
from nodgate_engine.workflow.steps import Child


def fill_groups(box: Sandbox, scenario: Scenario, place: Place) -> Iterator[Fault]:
    """Put the members in their groups, or say why they cannot be."""
    for group, members in scenario.groups.items():
        try:
            box.set_members(group, members)
        except NodgateError as error:
            yield (place / "groups" / group).fault(str(error))


def accounts_in(box: Sandbox, scenario: Scenario) -> list[str]:
    """Everyone who can take part: those under `people`, and the accounts that a policy or a group names."""
    rules = box.engine.config.rules
    entries = [entry for policy in rules.policies.values() for entry in policy.all_approvers]
    entries += [member for members in scenario.groups.values() for member in members]
    accounts = [entry for entry in entries if (at := Address.parse(entry)) and at.platform in rules.platforms]
    return [*rules.people, *(each for each in accounts if not Address.of(each).is_group)]


def faults(box: Sandbox, scenario: Scenario, place: Place) -> Iterator[Fault]:
    names = _Names(box, scenario)
    for index, earlier in enumerate(scenario.earlier):
        yield from names.in_story(earlier, place / "earlier" / index)
    yield from names.in_story(scenario, place)


class _Names:
    def __init__(self, box: Sandbox, scenario: Scenario) -> None:
        self._box = box
        self._rules = box.engine.config.rules
        self._people = accounts_in(box, scenario)
        self._keys = {self._rules.identify(each).key for each in self._people}

    def in_story(self, story: Scenario | Earlier, place: Place) -> Iterator[Fault]:
        workflows = self._box.engine.config.workflows
        if story.run and story.run in workflows:
            yield from self._errors_of(story.run, set())
        elif story.run:
            yield from _known("workflow", story.run, workflows, place / "run")
        if story.caller:
            callers = [*self._rules.key_rights, *self._rules.people]
            yield from _known("key or person", story.caller, callers, place / "caller")
        for index, name in enumerate(story.on_behalf_of):
            if not self._rules.people_called(name):  # which knows aliases too
                yield from self._person(name, place / "on_behalf_of" / index)
        if story.policy:
            yield from self._policy(story.policy, place / "policy")
        for index, reply in enumerate(story.replies):
            yield from self._connector(reply.connector, place / "replies" / index / "connector")
        for index, answer in enumerate(story.answers):
            if answer.by:
                yield from self._person(answer.by, place / "answers" / index / "by")
            if answer.expect:
                yield from self._in_expect(answer.expect, place / "answers" / index / "expect")
        yield from self._in_expect(story.expect, place / "expect")

    def _errors_of(self, workflow_id: str, seen: set[str]) -> Iterator[Fault]:
        """With those of the workflows that it calls. A broken file must not pass for a refusal or a failed step."""
        workflow = self._box.engine.config.workflows.get(workflow_id)
        if workflow is None or workflow_id in seen:
            return
        seen.add(workflow_id)
        yield from workflow.errors
        for step in workflow.definition.by_name.values() if workflow.definition else ():
            if isinstance(step, Child):
                yield from self._errors_of(step.with_.workflow_id, seen)

    def _in_expect(self, expect: Expect, place: Place) -> Iterator[Fault]:
        for key, people in (("asked", expect.asked), ("waiting_for", expect.waiting_for)):
            for index, name in enumerate(people or ()):
                yield from self._person(name, place / key / index)
        for index, name in enumerate(expect.policies or ()):
            yield from self._policy(name, place / "policies" / index)
        for index, write in enumerate(expect.writes or ()):
            if write.connector and platform_of_app(write.connector) not in self._rules.platforms:
                yield from self._connector(write.connector, place / "writes" / index / "connector")

    def _person(self, name: str, place: Place) -> Iterator[Fault]:
        if self._rules.identify(name).key not in self._keys:
            yield from _known("person", name, self._people, place)

    def _policy(self, name: str, place: Place) -> Iterator[Fault]:
        return _known("policy", name, self._rules.policies, place)

    def _connector(self, name: str, place: Place) -> Iterator[Fault]:
        if problem := problem_with(name, self._box.config):
            yield place.fault(problem)


def _known(kind: str, name: str, known: Collection[str], place: Place) -> Iterator[Fault]:
    if name not in known:
        some = ", ".join(sorted(known)[:10]) + (" and others" if len(known) > 10 else "")
        hint = suggestion(name, known) or f"; the configuration has {some or 'none'}"
        yield place.fault(f"there is no {kind} `{name[:100]}`{hint}")
