"""One target under atheris: `python -m fuzz.guided TARGET FOLDER [libFuzzer's flags or saved inputs]`."""

import asyncio
import sys
from pathlib import Path
from random import Random

import atheris

_ROOT = Path(__file__).parent.parent
_GUIDES = {
    "tokens": ("approvals.tokens", "approvals.decide"),
    "conditions": ("expressions.kql", "expressions.conditions", "expressions.paths", "expressions.dates"),
    "templates": ("expressions",),
    "slack": ("platforms.slack.inbound", "platforms.slack.listeners", "platforms.slack.forms", "platforms.forms"),
    "wecom": (
        "platforms.wecom.callbacks",
        "platforms.wecom.inbound",
        "platforms.wecom.conversation",
        "platforms.wecom.choices",
    ),
    "robot": ("platforms.wecom.long_connection", "platforms.wecom.inbound", "platforms.wecom.directory"),
    "feishu": tuple(f"platforms.feishu.{name}" for name in ("callbacks", "inbound", "taps", "forms")),
    "frames": tuple(f"platforms.feishu.{name}" for name in ("frames", "long_connection", "inbound")),
    "markdown": ("markdown", "passages", "console.markdown", "platforms.slack.markdown", "platforms.wecom.markdown"),
    "uploads": ("api.files", "downloads", "files", "uploads", "markdown.captions"),
}


def _other_modules(name):
    """Instrumenting is slow, and what the worker does meanwhile would mislead the search."""
    for path in _ROOT.glob("*/nodgate_*/**/*.py"):
        parts = path.relative_to(_ROOT).with_suffix("").parts[1:]
        if not ".".join(parts[1:]).startswith(_GUIDES[name]):
            yield ".".join(parts).removesuffix(".__init__")


with atheris.instrument_imports(include=["nodgate_engine", "nodgate_bot"], exclude=list(_other_modules(sys.argv[1]))):
    from fuzz import mutating
    from fuzz.targets import TARGETS
    from fuzz.watch import Watch
    from tests.support.rig import Rig


def _mutate(data, max_size, seed):
    random = Random(seed)
    return mutating.mutate(data, random)[:max_size] if random.random() < 0.6 else atheris.Mutate(data, max_size)


def main(name, folder, *flags):
    target, corpus = TARGETS[name](), Path(folder, "corpus")
    corpus.mkdir()
    with Watch() as watch:
        run = asyncio.new_event_loop().run_until_complete
        rig = run(Rig(Path(folder), "sqlite:///nodgate.db").__aenter__())  # libFuzzer ends the process itself
        for number, seed in enumerate(run(target.prepare(rig))):
            (corpus / str(number)).write_bytes(seed)

        def feed(data):
            run(target.feed(data))
            watch.check()

        replaying = any(not flag.startswith("-") for flag in flags)
        atheris.Setup([name, *flags, *([] if replaying else [str(corpus)])], feed, custom_mutator=_mutate)
        atheris.Fuzz()


main(*sys.argv[1:])
