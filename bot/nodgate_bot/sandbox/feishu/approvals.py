"""Feishu's own approval product: one approval definition, and its instances."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field

from nodgate_bot.sandbox.feishu.api import Endpoint
from nodgate_bot.sandbox.feishu.tenant import FeishuError
from nodgate_bot.sandbox.server import Json, PlatformState

INVALID = 1390001
NO_DEFINITION = 1390002
NO_INSTANCE = 1390003
NO_USER = 1390004
SUBSCRIBED = 1390007
UUID_TAKEN = 60012


@dataclass
class Instance:
    """One approval in Feishu."""

    code: str
    uuid: str
    submitter: str
    text: str
    status: str = "PENDING"
    reverted: bool = False
    timeline: list[Json] = field(default_factory=list)


class Approvals:
    """Feishu's rules for instances. The definition has one paragraph widget, whose custom id is `action`."""

    code = "7A1B0C2D-0000-4000-8000-00000000F00D"

    def __init__(self, platform: PlatformState) -> None:
        self._platform = platform
        self.users: set[str] = set()
        self.instances: list[Instance] = []
        self.subscribed = False

    def endpoints(self) -> list[Endpoint]:
        def endpoint(name: str, verb: str, path: str, do: Callable[[Json], Json]) -> Endpoint:
            return Endpoint(name, verb, f"approval/v4/{path}", lambda _, request: do(request.arguments))

        return [
            endpoint("subscribe", "POST", "approvals/{approval_code}/subscribe", self.subscribe),
            endpoint("create", "POST", "instances", self.create),
            endpoint("cancel", "POST", "instances/cancel", self.cancel),
            endpoint("get", "GET", "instances/{instance_code}", self.get),
        ]

    def act(self, instance: Instance, move: str, user: str = "", comment: str = "", *, last: bool = True) -> None:
        """Add PASS, REJECT, AUTO_PASS or ROLLBACK to the timeline. This sends no event."""
        if instance.status != "PENDING" or (user and user not in self.users):
            raise ValueError("Feishu offers this only to its own users, on a pending instance")
        instance.timeline.append({"type": move, "user_id": user, "comment": comment})
        if last:
            instance.status = {"PASS": "APPROVED", "AUTO_PASS": "APPROVED", "REJECT": "REJECTED"}[move]

    def subscribe(self, arguments: Json) -> Json:
        self._require_definition(arguments)
        if self.subscribed:
            raise FeishuError(SUBSCRIBED, "subscription existed")
        self.subscribed = True
        return {}

    def create(self, arguments: Json) -> Json:
        self._require_definition(arguments)
        if arguments.get("user_id") not in self.users:
            raise FeishuError(NO_USER, "user not found")
        text = _text_in(arguments.get("form"))
        uuid = arguments.get("uuid", self._platform.new_id("uuid"))
        if not (isinstance(uuid, str) and 1 <= len(uuid) <= 64):
            raise FeishuError(INVALID, "uuid is invalid")
        if any(each.uuid.lower() == uuid.lower() for each in self.instances):
            raise FeishuError(UUID_TAKEN, "uuid conflict")
        instance = Instance(self._platform.new_id("INSTANCE-"), uuid, arguments["user_id"], text)
        instance.timeline.append({"type": "START", "user_id": instance.submitter})
        self.instances.append(instance)
        return {"instance_code": instance.code}

    def get(self, arguments: Json) -> Json:
        instance = self._find(arguments)
        widget = {"id": "widget1", "custom_id": "action", "type": "textarea", "value": instance.text}
        return {
            "approval_code": self.code,
            "instance_code": instance.code,
            "uuid": instance.uuid,
            "user_id": instance.submitter,
            "status": instance.status,
            "reverted": instance.reverted,
            "form": json.dumps([widget]),
            "timeline": list(instance.timeline),
        }

    def cancel(self, arguments: Json) -> Json:
        self._require_definition(arguments)
        instance = self._find(arguments)
        # Without `user_id_type`, the id is read as an open id.
        if (arguments.get("user_id_type"), arguments.get("user_id")) != ("user_id", instance.submitter):
            raise FeishuError(NO_USER, "user not found")
        if instance.status != "PENDING":
            raise FeishuError(INVALID, "the instance has ended")
        instance.status = "CANCELED"
        instance.timeline.append({"type": "CANCEL", "user_id": instance.submitter})
        return {}

    def _find(self, arguments: Json) -> Instance:
        wanted = str(arguments.get("instance_code"))
        for instance in self.instances:
            if wanted == instance.code or wanted.lower() == instance.uuid.lower():
                return instance
        raise FeishuError(NO_INSTANCE, "instance code not found")

    def _require_definition(self, arguments: Json) -> None:
        if arguments.get("approval_code") != self.code:
            raise FeishuError(NO_DEFINITION, "approval code not found")


def _text_in(form: object) -> str:
    match json.loads(form) if isinstance(form, str) and form.startswith("[") else None:
        case [{"id": "widget1" | "action", "type": "textarea", "value": str(text)}] if text:
            return text
    raise FeishuError(INVALID, "form must be a JSON string that fills the definition's widgets")
