import re

from tests.cli_reference import PAGE, reference
from tests.support import PROJECT

PAGES = [PROJECT / "README.md", PROJECT / "CHANGELOG.md", *sorted((PROJECT / "docs").glob("*.md"))]


def prose(page):
    return re.sub(r"(?ms)^```.*?^```|`[^`\n]*`", "", page.read_text())


def anchors(page):
    headings = re.findall(r"(?m)^#+ (.*)", page.read_text())
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_the_command_reference_is_current():
    assert PAGE.read_text() == reference(), "run: python -m tests.cli_reference"


def test_every_link_leads_somewhere():
    for page in PAGES:
        for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
            target = page.parent / file if file else page
            assert target.exists(), (page.name, file)
            assert not anchor or anchor in anchors(target), (page.name, file, anchor)


def test_the_readme_lists_every_page():
    listed = set(re.findall(r"\(docs/([\w-]+\.md)", PAGES[0].read_text()))
    assert listed == {page.name for page in PAGES[2:]}


def test_every_error_code_is_listed_and_no_other():
    source = "\n".join(path.read_text() for path in PROJECT.glob("gkgate/**/*.py"))
    listed = set(re.findall(r"`([A-Z_]+)`", (PROJECT / "docs/errors.md").read_text()))
    assert set(re.findall(r'GkError\(\s*"([A-Z_]+)"', source)) <= listed
    assert {code for code in listed if f'"{code}"' not in source} == set()
