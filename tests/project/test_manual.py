"""What can be checked of the manual's pages by reading them."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
INDEX = ROOT / "docs/README.md"
MANUAL = sorted(ROOT.glob("docs/*/*.md"))
FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)

each_page = pytest.mark.parametrize(
    "page", [*sorted(ROOT.glob("*.md")), INDEX, *MANUAL], ids=lambda p: str(p.relative_to(ROOT))
)


def prose(page):
    return FENCED.sub("", page.read_text())


def links(page):
    """Each relative link, as the file that it leads to and its anchor."""
    outside_code = re.sub("`[^`\n]*`", "", prose(page))
    for file, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", outside_code):
        yield (page.parent / file).resolve() if file else page, anchor


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_every_link_leads_to_a_file_and_a_heading(page):
    broken = [
        f"{file}#{anchor}"
        for file, anchor in links(page)
        if not file.exists() or (anchor and anchor not in anchors(file))
    ]
    assert broken == []


def test_the_index_names_every_page():
    assert MANUAL
    assert set(MANUAL) - {file.resolve() for file, _ in links(INDEX)} == set()


@each_page
def test_a_page_gives_the_path_of_remem_or_first_activates_its_environment(page):
    script = "".join(code for kind, code in FENCED.findall(page.read_text()) if kind == "sh")
    before_activating = script.partition("/bin/activate")[0]
    assert re.findall(r"(?:^|\| |\$\()remem .*", before_activating, re.MULTILINE) == []


def test_each_step_of_a_write_and_a_recall_names_functions_that_its_file_has():
    page = ROOT / "docs/reasons/architecture.md"
    steps = re.findall(r"^\| \d+ \| \[.*?\]\((.*?)\) \| (.*?) \|", prose(page), re.MULTILINE)
    assert steps
    for file, names in steps:
        defined = re.findall(r"(?:def|class) (\w+)", (page.parent / file).read_text())
        assert set(re.findall(r"\w+", names)) <= set(defined), file
