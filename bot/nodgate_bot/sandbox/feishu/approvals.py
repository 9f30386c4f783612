"""Feishu's rules for approval instances."""

import json
from dataclasses import dataclass, field

from ..server import Platform
from ..wire import Json

INVALID, NO_DEFINITION, NO_INSTANCE, NO_USER, SUBSCRIBED, UUID_TAKEN = (
    1390001,
    1390002,
    1390003,
    1390004,
    1390007,
    60012,
)


class Refused(Exception):
    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code


@dataclass
class Instance:
    code: str
    uuid: str
    submitter: str
    text: str
    status: str = "PENDING"
    reverted: bool = False
    timeline: list[Json] = field(default_factory=list)


class Approvals:
    """The definition has one paragraph widget, whose custom id is `action`."""

    code = "7A1B0C2D-0000-4000-8000-00000000F00D"

    def __init__(self, platform: Platform) -> None:
        self._platform = platform
        self.users: set[str] = set()
        self.instances: list[Instance] = []
        self.subscribed = False

    def subscribe(self, arguments: Json) -> Json:
        self._require_definition(arguments)
        if self.subscribed:
            raise Refused(SUBSCRIBED, "subscription existed")
        self.subscribed = True
        return {}

    def create(self, arguments: Json) -> Json:
        self._require_definition(arguments)
        if arguments.get("user_id") not in self.users:
            raise Refused(NO_USER, "user not found")
        text, uuid = _text_in(arguments.get("form")), arguments.get("uuid", self._platform.new_id("uuid"))
        if not (isinstance(uuid, str) and 1 <= len(uuid) <= 64):
            raise Refused(INVALID, "uuid is invalid")
        if any(each.uuid.lower() == uuid.lower() for each in self.instances):
            raise Refused(UUID_TAKEN, "uuid conflict")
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
            raise Refused(NO_USER, "user not found")
        if instance.status != "PENDING":
            raise Refused(INVALID, "the instance has ended")
        instance.status = "CANCELED"
        instance.timeline.append({"type": "CANCEL", "user_id": instance.submitter})
        return {}

    def _find(self, arguments: Json) -> Instance:
        wanted = str(arguments.get("instance_code"))
        for instance in self.instances:
            if wanted == instance.code or wanted.lower() == instance.uuid.lower():
                return instance
        raise Refused(NO_INSTANCE, "instance code not found")

    def _require_definition(self, arguments: Json) -> None:
        if arguments.get("approval_code") != self.code:
            raise Refused(NO_DEFINITION, "approval code not found")


def _text_in(form: object) -> str:
    match json.loads(form) if isinstance(form, str) and form.startswith("[") else None:
        case [{"id": "widget1" | "action", "type": "textarea", "value": str(text)}] if text:
            return text
    raise Refused(INVALID, "form must be a JSON string that fills the definition's widgets")
