"""Which files the common test runners and linters take their tests and settings from."""

import posixpath
import re
from collections.abc import Iterable
from typing import NamedTuple


class Tool(NamedTuple):
    words: str  # a pattern for what a command that uses the tool holds
    files: tuple[str, ...] = ()  # patterns for its own settings
    parts: tuple[str, ...] = ()  # its parts of shared files, as "FILE:TABLE", "FILE:SECTION" or "FILE:KEY"


TEST_FILES = (
    *("test_*.py", "*_test.*", "tests.py", "/test.*", "*.test.*", "*.test-d.ts", "*_spec.rb"),
    *("tests.rs", "*_tests.rs", "*.spec-d.ts", "*.tst.ts"),
    *("*[._]spec.[jt]s", "*.spec.[jt]sx", "*.spec.[cm][jt]s"),
    *("test-*.js", "test-*.mjs", "*-test.js", "*-test.mjs", "test_*.sh", "*.bats"),
    *("*Test.java", "*Tests.java", "*Test.kt", "*Tests.cs", "*Test.php"),
    "!tsconfig*",
)
# Helpers, fixtures and snapshots. Any test may read them.
TEST_SUPPORT = (
    *("tests/", "test/", "/testing/", "__tests__/", "testdata/", "test_data/", "test-data/"),
    *("/e2e/", "/spec/support/", "/spec/fixtures/", "/fixtures/", "/snapshots/", "/test-d/", ".env.test*"),
    *("testutil*", "test[_-]util*", "testhelper*", "test[_-]helper*"),
    *("__snapshots__/", "__mocks__/", "__fixtures__/", "*.snap", "*.snapshot", "*.ambr", "*.golden"),
    *("conftest.py", "spec_helper.rb", "setupTests.*", "jest.setup.*", "vitest.setup.*", "test-setup.*"),
)
# Other names for a folder of tests. They count if the runner finds tests there.
FOLDER_OF_TESTS = re.compile(r"(?:(?!src/|lib/)[^/]+/)*?(\w+[-_]tests|\w*Tests|specs?|testsuite|t)/")
# No test's outcome depends on these.
INERT = (
    "*.md",
    "*.rst",
    "/.github/",
    "/.gitlab-ci.yml",
    "/.pre-commit-config.yaml",
    "/.husky/",
    "/graph.yaml",
)
PROSE = (".md", ".rst", ".txt")

RUNNERS = Tool(
    r"test|spec|jest|mocha|\b(tox|nox|ava|tap|bats|prove)\b|\b(make|mvnw?|gradlew?)\b.*\b(check|verify)\b",
    (
        *("pytest.ini", ".pytest.ini", "pytest.toml", ".pytest.toml", ".coveragerc"),
        *("jest.config.*", "vitest.config.*", "vitest.workspace.*", "playwright.config.*", ".mocharc*"),
        *("ava.config.*", ".taprc", ".c8rc*", ".nycrc*", "node.config.json", "bunfig.toml"),
        *("nextest.toml", ".rspec", "phpunit.xml*", "jasmine.json", "karma.conf.*", ".borp.y*ml"),
        # Python would load these in place of the runner, or before it.
        *("/pytest.py", "/pytest/", "/_pytest/", "/unittest.py", "/unittest/"),
        *("sitecustomize.py", "usercustomize.py", "/*.dist-info/"),
    ),
    (
        *("pyproject.toml:tool.pytest", "pyproject.toml:tool.coverage", "tox.ini:pytest", "tox.ini:coverage"),
        *("pyproject.toml:tool.pytest_env", "setup.cfg:tool:pytest", "setup.cfg:coverage"),
        *(f"package.json:{key}" for key in ("jest", "mocha", "ava", "tap", "c8", "nyc", "tsd")),
    ),
)
SHARED_FILES = ("pyproject.toml", "setup.cfg", "tox.ini", "package.json", "Cargo.toml")
PYTEST_SETTINGS = ("pyproject.toml", "pytest.ini", "pytest.toml", "setup.cfg", "tox.ini")
# Whether one of these stands in for the runner depends on search paths.
RUNNER_NAMES = ("pytest.py", "pytest", "_pytest", "unittest.py", "unittest", "jest", "vitest", "pluggy.py")
JAVASCRIPT = (".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx")
WITH_INLINE_TESTS = (".rs", ".py", ".java", ".kt", *JAVASCRIPT, *PROSE)

LINTERS = (
    Tool("ruff", ("ruff.toml", ".ruff.toml", ".ignore", "/ruff.py"), ("pyproject.toml:tool.ruff",)),
    Tool("d?mypy", ("mypy.ini", ".mypy.ini", "/mypy.py"), ("pyproject.toml:tool.mypy", "setup.cfg:mypy")),
    Tool(
        "(based)?pyright",
        ("pyrightconfig.json", ".basedpyright/"),
        ("pyproject.toml:tool.pyright", "pyproject.toml:tool.basedpyright"),
    ),
    Tool("ty", ("ty.toml",), ("pyproject.toml:tool.ty",)),
    Tool("pyrefly", ("pyrefly.toml",), ("pyproject.toml:tool.pyrefly",)),
    Tool("p?flake8", (".flake8",), ("setup.cfg:flake8", "tox.ini:flake8", "pyproject.toml:tool.flake8")),
    Tool("pycodestyle", (), ("setup.cfg:pycodestyle", "tox.ini:pycodestyle")),
    Tool("pylint", ("pylintrc*", ".pylintrc*"), ("pyproject.toml:tool.pylint", "setup.cfg:pylint")),
    Tool("black", (), ("pyproject.toml:tool.black",)),
    Tool("isort", (".isort.cfg",), ("pyproject.toml:tool.isort", "setup.cfg:isort", "tox.ini:isort")),
    Tool("bandit", (".bandit",), ("pyproject.toml:tool.bandit",)),
    Tool("lint-imports", (".importlinter",), ("pyproject.toml:tool.importlinter", "setup.cfg:importlinter")),
    Tool(
        "eslint",
        ("eslint.config.*", ".eslintrc*", ".eslintignore", "eslint-suppressions.json"),
        ("package.json:eslintConfig", "package.json:eslintIgnore"),
    ),
    Tool(r"(vue-)?tsc|tsgo|svelte-check|--typecheck[\w.]*", ("tsconfig*.json", "jsconfig.json")),
    Tool("biome", ("biome.json", "biome.jsonc")),
    Tool("oxlint", (".oxlintrc*", "oxlint.config.*", ".eslintignore")),
    Tool("oxfmt", (".oxfmtrc*", "oxfmt.config.*", ".prettierignore", ".editorconfig")),
    Tool(
        "prettier",
        (".prettierrc*", "prettier.config.*", ".prettierignore", ".editorconfig"),
        ("package.json:prettier",),
    ),
    Tool("(ts-)?standard", (), ("package.json:standard", "package.json:ts-standard")),
    Tool("knip", ("knip.*", ".knip.*"), ("package.json:knip",)),
    Tool("flow", (".flowconfig",)),
    Tool("markdownlint(-cli2)?|yamllint", (".markdownlint*", ".yamllint*")),
    Tool("codespell", (".codespellrc",), ("pyproject.toml:tool.codespell", "setup.cfg:codespell")),
    Tool(
        "stylelint", (".stylelintrc*", "stylelint.config.*", ".stylelintignore"), ("package.json:stylelint",)
    ),
    Tool("xo", ("xo.config.*", ".xo-config*"), ("package.json:xo",)),
    Tool("golangci-lint|staticcheck", (".golangci.*", "staticcheck.conf")),
    Tool("clippy", ("clippy.toml", ".clippy.toml"), ("Cargo.toml:lints", "Cargo.toml:workspace.lints")),
    Tool("rustfmt|cargo fmt", ("rustfmt.toml", ".rustfmt.toml")),
    Tool("rubocop", (".rubocop*.yml",)),
    Tool("shellcheck", (".shellcheckrc",)),
    Tool("pre-commit|prek", (".pre-commit-config.yaml", "prek.toml")),
)
ANY_LINTER = "|".join(tool.words for tool in LINTERS)
LINTING = r"lint|type-?check|^types?$"  # in a key's name or command

# The files that say what a program runs. A command that names the program depends on them.
LAUNCHERS = {
    "make": ("Makefile", "makefile", "GNUmakefile"),
    "just": ("justfile", "Justfile"),
    "task": ("Taskfile.yml", "Taskfile.yaml", "pyproject.toml:tool.taskipy"),
    "tox": ("tox.ini", "tox.toml", "pyproject.toml:tool.tox", "setup.cfg:tox", "setup.cfg:testenv"),
    "nox": ("noxfile.py",),
    "hatch": ("hatch.toml", "pyproject.toml:tool.hatch.envs"),
    "pdm": ("pyproject.toml:tool.pdm.scripts",),
    "poe": ("pyproject.toml:tool.poe",),
    "pixi": ("pixi.toml:tasks", "pyproject.toml:tool.pixi.tasks"),
    "mise": ("mise.toml:tasks", ".mise.toml:tasks"),
    "invoke": ("tasks.py",),
    "rake": ("Rakefile",),
    "nx": ("nx.json", "project.json"),
    "lerna": ("lerna.json",),
    "go": ("go.work",),
    "cargo": (
        *(".cargo/config.toml", ".cargo/config", "Cargo.toml:test", "Cargo.toml:package.autotests"),
        *(f"Cargo.toml:lib.{key}" for key in ("test", "doctest", "harness")),
        *("Cargo.toml:workspace.default-members", "Cargo.toml:workspace.exclude", "Cargo.toml:profile.test"),
    ),
    **dict.fromkeys(("mvn", "mvnw"), (".mvn/maven.config",)),
    "turbo": ("turbo.json",),
    "vitest": ("vite.config.ts", "vite.config.js", "vite.config.mts", "vite.config.mjs"),
    **dict.fromkeys(("npm", "yarn", "bun"), (".npmrc", "package.json:workspaces", "package.json:config")),
    "pnpm": (".npmrc", "pnpm-workspace.yaml", "package.json:config"),
}
# gk does not follow these from task to task, so any of their tasks may be the command's.
OPAQUE_LAUNCHERS = ("tox", "nox", "hatch", "pdm", "poe", "task", "pixi", "mise", "invoke", "rake")
# These also list dependencies, so the base's cannot be put back. But they can switch tests off.
BUILD_FILES = ("Cargo.toml", "pom.xml", "build.gradle", "build.gradle.kts", "CMakeLists.txt", "package.json")


def parts_of(path: str, parts: Iterable[str]) -> list[str]:
    """Those of `parts` that lie in a file of this name, without the name."""
    prefix = f"{posixpath.basename(path)}:"
    return [part.removeprefix(prefix) for part in parts if part.startswith(prefix)]


def folder_of_tests(path: str) -> str:
    """The outermost folder of tests that holds the file, with its slash; empty if there is none."""
    folder = re.match(r"(.*?/)??(tests?|__tests__)/", path)
    return folder[0] if folder else ""


def folders_above(paths: Iterable[str]) -> list[str]:
    """Each folder that holds one of the files, at any depth. The project's own is ""."""
    folders = {""}
    for path in paths:
        folder = posixpath.dirname(path)
        while folder not in folders:
            folders.add(folder)
            folder = posixpath.dirname(folder)
    return sorted(folders)
