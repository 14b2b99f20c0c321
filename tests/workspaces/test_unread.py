"""Prose counts for a command as soon as anything may read it."""

import json

import pytest

from gkgate.workspaces.unread import unread_files
from tests.workspaces.support import head

PROSE = {"README.md", "CHANGELOG.md", "docs/guide.md", "docs/api/index.rst"}
SETTINGS = {"eslint.config.js", ".prettierrc"}
ALL = PROSE | SETTINGS
MARKDOWN = {"README.md", "CHANGELOG.md", "docs/guide.md"}
DOCS = {"docs/guide.md", "docs/api/index.rst"}


def read_by(repo, command, files):
    for name, text in (dict.fromkeys([*ALL, "src/prompt.md", "docs/data.json"], "text") | files).items():
        repo.write(name, text)
    repo.commit()
    unread = set(unread_files(head(repo), command, "", False))
    assert unread <= ALL
    return ALL - unread


def scripts(**bodies):
    return {"package.json": json.dumps({"scripts": bodies, "files": ["README.md", "docs"]})}


@pytest.mark.parametrize(
    ("files", "read"),
    [
        ({"pyproject.toml": 'readme = "README.md"', "docs/conf.py": "source_suffix = '.rst'"}, set()),
        ({"src/a.py": "# See README.md\nHELP = 'https://example.com/docs/guide.md'"}, set()),
        ({"src/a.py": "for name in os.listdir(ROOT): pass"}, set()),
        ({"tests/test_a.py": "open('README.md')"}, {"README.md"}),
        ({"tests/test_a.py": "open('readme.MD')", "README.md": "[News](CHANGELOG.md)"}, MARKDOWN - DOCS),
        ({"tests/test_a.py": "ROOT.glob('README*')"}, {"README.md"}),
        ({"tests/test_a.py": "ROOT.glob('*.md')"}, MARKDOWN),
        ({"tests/test_a.py": "open(f'{page}.rst')"}, {"docs/api/index.rst"}),
        ({"tests/test_a.py": "open('%s.md' % page)"}, MARKDOWN),
        ({"tests/a.test.js": "glob('*.{js,md}')"}, MARKDOWN),
        ({"tests/test_a.py": "ROOT / 'docs' / page"}, DOCS),
        ({"src/lib.rs": '#![doc = include_str!("../README.md")]'}, {"README.md"}),
        ({"embed.go": "//go:embed all:docs\nvar pages embed.FS"}, DOCS),
        ({"tests/cases.json": '["CHANGELOG.md"]'}, {"CHANGELOG.md"}),
        ({"tests/a.test.js": "import { ESLint } from 'eslint'"}, {"eslint.config.js"}),
        ({"tests/test_a.py": "run(['git', 'ls-files'])"}, ALL),
        ({"tests/test_a.py": "Path(__file__).parents[1].rglob('*')"}, ALL),
        ({"test_a.py": "Path(__file__).parent.iterdir()"}, ALL),
        ({"pytest.ini": "addopts = --doctest-glob=*.md"}, ALL),
        ({"setup.cfg": "testpaths =\n  tests\n  docs/api/index.rst"}, ALL),
    ],
)
def test_what_the_code_may_read_counts(repo, files, read):
    assert read_by(repo, "uv run --frozen --group test python -m pytest", files) == read


@pytest.mark.parametrize(
    ("command", "files", "read"),
    [
        ("pytest docs", {}, DOCS),
        ("ruff check", {"tests/test_a.py": "open('README.md')"}, set()),
        ("npm run test", scripts(test="npm run types && vitest run", types="tsc"), set()),
        ("npm test", scripts(test="vitest", pretest="prettier --check ."), ALL),
        ("npm test", scripts(test="npm test --workspaces"), ALL),
        ("npm test", {"package.json": "{"}, ALL),
        ("yarn remark .", scripts(), ALL),
        ("npm run lint", scripts(lint="eslint ."), {"eslint.config.js"}),
        ("npm run lint", scripts(lint="eslint .") | {"yarn.lock": '"@eslint/markdown@^7":'}, ALL),
        ("pytest && ./check", {}, ALL),
        ("pytest $(cat list)", {}, ALL),
        ("make test", {}, ALL),
    ],
)
def test_only_known_programs_are_spared_anything(repo, command, files, read):
    assert read_by(repo, command, files) == read


def test_a_link_reads_its_target(repo):
    (repo.path / "src/about").symlink_to("../README.md")
    assert read_by(repo, "pytest", {}) == {"README.md"}


def test_prose_reruns_nothing_until_a_test_reads_it(repo):
    repo.git("rm", "-q", "graph.yaml")
    repo.write("README.md", "Install it.\n")
    repo.write("tests/test_a.py", "def test_a(): pass\n")
    repo.write(".gitignore", "__pycache__\n.pytest_cache\n")
    repo.gk("setup", "--command", "python -m pytest")
    repo.gk("gate", "--run", "--no-base")
    repo.write("README.md", "Install it first.\n")
    assert repo.json("gate", "--no-base")["verdict"] == "MERGE"

    repo.write("tests/test_a.py", "def test_a(): assert 'Install' in open('README.md').read()\n")
    repo.gk("gate", "--run", "--no-base")
    repo.write("README.md", "Run it.\n")
    assert "README.md" in repo.gk("gate", "--no-base", code=1).out
