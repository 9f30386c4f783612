"""Checks that need only the files."""

from collections.abc import Iterator

from nodgate_bot.config import Config
from nodgate_bot.config.loading import surroundings
from nodgate_bot.doctor.findings import Finding, fault, from_message, ok, warning
from nodgate_engine.workflow.catalog import load_folder

_SHORTEST_GOOD_KEY = 16


def check_workflows(config: Config) -> Iterator[Finding]:
    workflows = load_folder(config.workflows, surroundings(config)).values()
    if not workflows:
        yield fault("workflows", f"there is no .yaml file in {config.workflows}", "add one, or correct `workflows`")
    for problem in (each for workflow in workflows for each in workflow.faults):
        found = from_message("workflows", problem.brief, "correct that line")
        yield warning(found.check, found.detail, str(found.fix)) if problem.warning else found
    if usable := sum(workflow.definition is not None for workflow in workflows):
        yield ok("workflows", f"{usable} of {len(workflows)} can run")


def check_keys(config: Config) -> Iterator[Finding]:
    keys = {f"api_keys.{name}": min(each.key, key=len) for name, each in config.api_keys.items()}
    keys |= {f"signing_keys.{index}": key for index, key in enumerate(config.signing_keys)}
    for name, key in keys.items():
        if len(key.get_secret_value()) < _SHORTEST_GOOD_KEY:
            yield warning("keys", f"`{name}` is short enough to guess", "make one with `openssl rand -hex 32`")
    dotenv = config.folder / ".env"
    if dotenv.is_file() and dotenv.stat().st_mode & 0o007:
        yield warning("keys", ".env is open to every user of this machine", "run `chmod 600 .env`")
