"""What the conformance suite needs in order to act as a person on a platform. `drivers.py` lists the subclasses.

People are named as in the rig: ann, bob, cat and eve.
"""

import re
from abc import ABC, abstractmethod
from urllib.parse import urlsplit

from tests.scenarios.chat.kit import keep_only
from tests.support.rig import eventually, merge_config


class Driver(ABC):
    platform: str
    """Its name in the registry."""
    place: str
    """The address in `notify` at which every approver gets a card."""
    alert_place: str
    """An address that Ann reads."""
    redraws_by_itself = True
    """False if a card can change only when it is tapped, so that its ending comes as a message."""

    def __init__(self, rig):
        self.rig = rig
        self.simulator = getattr(rig, self.platform)
        keep_only(rig, self.platform, self.place)
        del rig.config["connectors"]["group"]
        (rig.folder / "workflows" / "report.yaml").unlink()

    async def start(self, source, **config):
        """Start or restart a gateway that has this platform alone, in English, with Ann and Bob to approve."""
        own = {
            self.platform: {"language": "en", **self.settings()},
            "policies": {"default": {"approvers": ["ann", "bob"]}},
            "cases": {"notify": [self.alert_place]},
        }
        await self.rig.start(source, **own | merge_config(own, config))
        await eventually(self.is_listening)

    async def told(self, person, pattern):
        """Wait until they can read this."""
        await eventually(lambda: re.search(pattern, self.screen(person), re.IGNORECASE))

    def settings(self):
        """What this transport changes in the platform's section of the rig's configuration."""
        return {}

    def is_listening(self):
        return True

    # What a person sees

    @abstractmethod
    def cards(self, person):
        """The cards that they can see, oldest first."""

    @abstractmethod
    def screen(self, person):
        """All that they can read, and the address behind each button that opens a page."""

    @abstractmethod
    def live_text(self, person):
        """The mentions that they were sent, and the links that do not show their host."""

    @abstractmethod
    def files(self, person):
        """The bytes of each file and image that they were shown in chat."""

    @abstractmethod
    def tokens(self, person, card):
        """The token on each working button, by its choice."""

    # What a person does

    @abstractmethod
    async def tap(self, person, card, choice, *, token=None, pick=None, deliveries=1):
        """Press a button.

        `token` replaces the button's own. `pick` is the label of an option to choose in the card's form.
        `deliveries` is how often the platform delivers that one tap.
        """

    @abstractmethod
    async def request_changes(self, person, card, note):
        """All the steps that it takes."""

    @abstractmethod
    async def details(self, person, card):
        """What they can read after the one tap that leads to a request's technical details."""

    @abstractmethod
    async def send_unauthenticated_tap(self, person, card):
        """Send a tap on Approve to the gateway's HTTP port without the right secret. Returns the status."""

    # What the platform does

    @abstractmethod
    def lose_reply_to_next_post(self):
        """The card arrives, and the gateway does not hear so."""

    @abstractmethod
    def limit_next_post(self):
        """Refuse it, in a way that calls for about a minute's wait."""

    @abstractmethod
    def hold_next_file(self):
        """Returns the fault, which lets the upload go on once it is released. None if no file can be sent this way."""

    @abstractmethod
    def refuse_files(self): ...

    @abstractmethod
    def break_directory(self):
        """Until `simulator.faults.clear()`."""

    @abstractmethod
    def deactivate(self, person): ...

    @abstractmethod
    def add_group(self, *people):
        """Returns its address."""


def disguised(links):
    return [link for link in links if urlsplit(link.target).hostname not in link.label]
