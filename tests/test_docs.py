"""What the manual links to, and the modules that it names, exist."""

import re

import pytest

from tests.manual import ROOT

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), ROOT / "orthanc-test/README.md"])

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    """As GitHub makes them."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


@each_page
def test_relative_links_resolve(page):
    links = re.findall(r"\]\((?!\w+:)([^)\s]+)", prose(page))
    assert [link for link in links if not resolves(link, page)] == []


@each_page
def test_named_modules_exist(page):
    folders = ROOT, ROOT / "triage_node", page.parent
    modules = re.findall(r"`([\w/-]+\.py)`", prose(page))
    assert [name for name in modules if not any((f / name).exists() for f in folders)] == []
