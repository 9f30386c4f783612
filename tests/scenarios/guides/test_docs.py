"""The manual points only at things that exist, and every page can be reached."""

import re

import pytest

from tests.scenarios.guides.kit import text_of
from tests.support.paths import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*.md")])


def without_code_blocks(page):
    return re.sub(r"```.*?```", "", text_of(page), flags=re.DOTALL)


def links_in(page):
    """Each link within the repository, as a file and an anchor."""
    prose = re.sub(r"`[^`\n]*`", "", without_code_blocks(page))
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        yield (page.parent / file).resolve() if file else page, anchor


def anchors_in(page):
    titles = re.findall(r"^#+ (.*)", without_code_blocks(page), re.MULTILINE)
    return [re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_files_and_headings_that_exist(page):
    for target, anchor in links_in(page):
        assert target.exists()
        if anchor:
            assert anchor in anchors_in(target)


def test_every_page_can_be_reached_from_the_readme():
    reached = set()
    waiting = [ROOT / "README.md"]
    while waiting:
        page = waiting.pop()
        if page.suffix == ".md" and page not in reached:
            reached.add(page)
            waiting.extend(target for target, _ in links_in(page))

    assert set(ROOT.glob("docs/**/*.md")) - reached == set()


def test_the_source_names_pages_that_exist():
    sources = [path for folder in ("bot", "client", "engine") for path in (ROOT / folder).rglob("*.py")]
    sources += [*ROOT.glob("deploy/*.*"), *ROOT.glob("examples/*.yml"), ROOT / "CHANGELOG.md"]
    named = {page for path in sources for page in re.findall(r"docs/[\w./-]+\.md", text_of(path))}

    assert named
    assert {page for page in named if not (ROOT / page).exists()} == set()


def test_the_security_page_names_tests_that_exist():
    named = set(re.findall(r"`(test_\w+)`", text_of("docs/security.md")))
    written = "".join(text_of(path) for path in ROOT.glob("tests/**/*.py"))

    assert len(named) >= 10
    assert {name for name in named if f"def {name}(" not in written} == set()
