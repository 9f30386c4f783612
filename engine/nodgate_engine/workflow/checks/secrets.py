"""Credentials written into a definition, which every run stores and the API returns."""

import re
from collections.abc import Iterator

from nodgate_engine.workflow.checks.review import Review, texts
from nodgate_engine.workflow.document import Fault

_MESSAGE = "this looks like a secret; move it to a connector in the configuration"
_KNOWN_FORMS = re.compile(
    r"xox[abpe]-[0-9]{6,}-[0-9A-Za-z-]{8,}|xapp-1-[0-9A-Za-z-]{16,}"
    r"|hooks\.slack\.com/services/T\w+/B\w+/(?!X+\b)\w{16,}"
    r"|webhook/send\?key=[0-9a-f]{8}-[0-9a-f-]{27}"
    r"|\bAKIA[0-9A-Z]{16}\b|\bgh[pousr]_[0-9A-Za-z]{30,}|\bsk[-_](?=[\w-]*\d)[\w-]{24,}"
    r"|-----BEGIN [A-Z ]*PRIVATE KEY-----"
    r"|://[^/\s:@{<$]+:[^/\s@{<$]{6,}@"
)
_SECRET_NAME = re.compile(r"(authorization|api[-_]?key|secret|token|password)$", re.IGNORECASE)
_SECRET_VALUE = re.compile(r"((Bearer|Basic|ApiKey|Token) )?(?=\S*\d)(?=\S*[A-Za-z])[\w+/=.~-]{12,}", re.IGNORECASE)
_PLACEHOLDER = re.compile(r"your|example|replace|change|redacted|placeholder|xxxx|__", re.IGNORECASE)


def faults(review: Review) -> Iterator[Fault]:
    # By line, so that comments are covered too: the whole text is stored.
    for number, line in enumerate(review.document.source.split("\n"), 1):
        if _KNOWN_FORMS.search(line) or (review.surroundings and review.surroundings.holds_secret(line)):
            yield Fault(review.document.file, number, _MESSAGE)
    for at, text in texts((), review.document.data):
        if _SECRET_NAME.search(str(at[-1])) and _SECRET_VALUE.fullmatch(text) and not _PLACEHOLDER.search(text):
            yield review.error(at, _MESSAGE)
