import re
from pathlib import Path
from urllib.parse import unquote

import pytest

from doc_pages import FENCE, PAGES, ROOT

LINK = re.compile(r"""\]\(([^)\s]+)|\b(?:src|href)="([^"]+)"|^\[[^\]]+\]: +(\S+)""", re.MULTILINE)


def links(text):
    prose = re.sub("`[^`\n]*`", "", FENCE.sub("", text))
    targets = ("".join(groups) for groups in LINK.findall(prose))
    return [unquote(target) for target in targets if not re.match("[a-z]+:", target)]


def anchors(text):
    """As GitHub makes them from headings."""
    headings = re.findall("^#+ +(.*)", FENCE.sub("", text), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def target_of(page, link):
    file = link.partition("#")[0]
    return (ROOT / Path(page).parent / file).resolve() if file else (ROOT / page).resolve()


@pytest.mark.parametrize("page", PAGES)
def test_every_relative_link_and_anchor_resolves(page):
    for link in links(PAGES[page]):
        target, anchor = target_of(page, link), link.partition("#")[2]
        assert target.exists() and target.is_relative_to(ROOT.resolve()), link
        assert not anchor or anchor in anchors(target.read_text(encoding="utf-8")), link


def test_the_readme_leads_to_every_page():
    linked = {target_of("README.md", link) for link in links(PAGES["README.md"])}
    assert [page for page in PAGES if (ROOT / page).resolve() not in linked] == ["README.md"]
