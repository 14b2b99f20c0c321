"""A Python project's commands, and installing it with uv, Poetry, PDM or pip."""

import re
import shlex
from collections.abc import Iterator
from typing import Literal, NamedTuple

from gkgate.setup.stack import ActionStep, FoundCommand, SourceFolder, Stack
from gkgate.setup.task_runners import needed_by_tests
from gkgate.workspaces.manifests import Table, join

_TEST_FILES = ("test_*.py", "*/test_*.py", "*_test.py")
_UNITTEST = re.compile(r"""python3? -m unittest(?: +(?:[\w./*=-]+|"[\w./*-]+"))*""")
_REQUIREMENTS_FILES = ("requirements*.txt", "*[-_]requirements.txt", "tests/requirements*.txt")
# The names that people give to the list of dependencies that holds a tool, best first.
_LIST_NAMES = {
    "pytest": ("tests", "test", "testing", "dev"),
    "mypy": ("typing", "mypy", "typecheck", "types", "lint", "dev"),
    "pyright": ("typing", "pyright", "typecheck", "types", "lint", "dev"),
    "ruff": ("lint", "linting", "dev"),
    "flake8": ("lint", "linting", "dev"),
}
_ADD_TO_PATH = 'echo "{}/bin" >> "$GITHUB_PATH"'


class DependencyList(NamedTuple):
    kind: Literal["main", "extra", "group", "file", "requirement"]
    name: str
    packages: set[str]
    is_for_tests: bool = False  # tox or Hatch installs it for them

    def is_called(self, word: str) -> bool:
        return word in re.split(r"[-_./]", self.name)


def python_stack(folder: SourceFolder, given_command: str | None) -> Stack | None:
    """With `given_command`, the steps install what that needs instead of what gk would run."""
    is_python = folder.first("pyproject.toml", "setup.py", "requirements.txt", "requirements-dev.txt")
    if not is_python and not re.match(r"(python3? -m )?pytest\b", given_command or ""):
        return None
    project = _Project(folder)
    commands = project.tool_commands()
    tools = list(commands)
    if given_command:
        tools = [tool for tool in _LIST_NAMES if re.search(rf"\b{tool}\b", given_command)]
        tools = tools or [tool for tool in commands if project.list_with(tool)]
    installer = _installer_for(project, tools)

    stack = Stack("python", folder.path, steps=[_set_up_python(project), *installer.steps])
    for tool, (key, line) in commands.items():
        each_package = tool == "pytest" and project.has_tests_per_package()
        stack.commands.append(FoundCommand(key, installer.run + line, each_package))
    other_tests = project.tests_without_pytest()
    if other_tests:
        stack.commands.insert(0, FoundCommand("tests", installer.run + other_tests))
    return stack


class _Project:
    def __init__(self, folder: SourceFolder) -> None:
        self.folder = folder
        self.pyproject = folder.manifest("pyproject.toml")
        self.tools = self.pyproject.table("tool")
        self.manager = self._manager()
        self.lists = list(self._lists_in_pyproject(self.pyproject))
        for member in folder.packages("python"):
            self.lists += self._lists_in_pyproject(folder.manifest(join(member.folder, "pyproject.toml")))
        if self.manager == "pip":
            self.lists += self._lists_in_files()
            self.lists += list(self._lists_of_task_runner())

    def _manager(self) -> str:
        for manager in ("uv", "poetry", "pdm"):
            if self.folder.has(f"{manager}.lock"):
                return manager
        if "workspace" in self.tools.table("uv").values:
            return "uv"
        if self.tools.table("poetry").values.keys() & {"dependencies", "group"}:
            return "poetry"
        if "dev-dependencies" in self.tools.table("pdm").values:
            return "pdm"
        return "pip"

    def _lists_in_pyproject(self, pyproject: Table) -> Iterator[DependencyList]:
        tools = pyproject.table("tool")
        project = pyproject.table("project")
        yield DependencyList("main", "", _names(project.texts("dependencies")))
        extras = project.table("optional-dependencies")
        for name in extras.values:
            yield DependencyList("extra", name, _names(extras.texts(name)))
        for groups in (
            pyproject.table("dependency-groups"),
            tools.table("pdm", "dev-dependencies"),
        ):
            for name in groups.values:
                yield DependencyList("group", name, _group_members(groups, name, set()))
        if self.manager == "uv" and "dev-dependencies" in tools.table("uv").values:
            yield DependencyList("group", "dev", _names(tools.table("uv").texts("dev-dependencies")))
        poetry = tools.table("poetry")
        for key in ("dependencies", "dev-dependencies"):
            yield DependencyList("main", "", _names(list(poetry.table(key).values)))
        for name in poetry.table("group").values:
            yield DependencyList(
                "group", name, _names(list(poetry.table("group", name, "dependencies").values))
            )

    def _lists_in_files(self) -> Iterator[DependencyList]:
        for file in self.folder.matching(*_REQUIREMENTS_FILES):
            if "/" not in file or file.startswith(("requirements/", "tests/requirements")):
                yield DependencyList("file", file, _names(self.folder.text(file).splitlines()))
        # setup.py is a program, so its extras are only looked for as they are commonly written.
        setup_py = self.folder.text("setup.py").partition("extras_require")[2]
        for name, items in re.findall(
            r"""["'](tests?|testing|dev)["']\s*:\s*(\[.*?\]|\w+)""", setup_py, re.S
        ):
            yield DependencyList("extra", name, _names(re.findall(r"""["'](.+?)["']""", items)))
        setup_cfg = self.folder.text("setup.cfg").partition("[options.extras_require]")[2].split("\n[")[0]
        for name, items in re.findall(r"^([\w-]+)\s*=(.*(?:\n[ \t].*)*)", setup_cfg, re.M):
            yield DependencyList("extra", name, _names(items.splitlines()))

    def _lists_of_task_runner(self) -> Iterator[DependencyList]:
        needed = needed_by_tests(self.folder)
        for each in self.lists:
            if each.name in {"extra": needed.extras, "group": needed.groups}.get(each.kind, ()):
                yield each._replace(is_for_tests=True)
        for line in needed.requirements:
            file = line.removeprefix("-r").strip()
            if not line.startswith("-r"):
                yield DependencyList("requirement", line, _names([line]), is_for_tests=True)
            elif self.folder.has(file):
                packages = _names(self.folder.text(file).splitlines())
                yield DependencyList("file", file, packages, is_for_tests=True)

    def list_with(self, tool: str) -> DependencyList | None:
        holders = [each for each in self.lists if tool in each.packages]
        if tool == "pytest" and not holders:  # a plug-in brings it along
            holders = [each for each in self.lists if any(n.startswith("pytest-") for n in each.packages)]
        holders = [each for each in holders if each.is_for_tests] or holders
        for word in _LIST_NAMES[tool]:
            for holder in holders:
                if holder.is_called(word):
                    return holder
        return min(holders, key=lambda holder: len(holder.packages), default=None)

    def lists_to_install(self, tools: list[str]) -> list[DependencyList]:
        """Those that hold the tools, and whatever else is named for the tests."""
        wanted = [self.list_with(tool) for tool in tools]
        names = ("test", "tests", "testing", "requirements.txt")
        return [each for each in self.lists if each in wanted or each.is_for_tests or each.name in names]

    def is_configured(self, tool: str, *files: str) -> bool:
        in_ini = any(f"[{tool}]" in self.folder.text(name) for name in ("setup.cfg", "tox.ini"))
        return tool in self.tools.values or in_ini or self.folder.first(*files) is not None

    def is_package(self) -> bool:
        if self.folder.has("setup.py") or "build-system" in self.pyproject.values:
            return True
        if self.manager != "pip":
            return False  # without a build system, they install only the dependencies
        return "project" in self.pyproject.values and not self.folder.has("requirements.txt")

    def tests_without_pytest(self) -> str | None:
        """Django's runner, or unittest as the project calls it. pytest would miss some of their tests."""
        if self.list_with("pytest"):
            return None
        if self.folder.has("manage.py"):
            return "python manage.py test"
        call = _UNITTEST.search(self._tasks())
        return call[0] if call else None

    def _tasks(self) -> str:
        """The files in which the project writes down its own commands."""
        return "\n".join(map(self.folder.text, ("pyproject.toml", "hatch.toml", "tox.ini", "Makefile")))

    def _own_targets(self, call: str) -> str:
        """The folders and files on which the project itself runs a tool. The rest need not be clean."""
        for arguments in re.findall(rf"""(?<![\w.-]){call} ([^\n"'#&;=]*)""", self._tasks()):
            words = [word for word in arguments.split() if re.fullmatch(r"\.|\w[\w/-]*(\.py)?", word)]
            targets = [word for word in words if word == "." or self.folder.has(word.rstrip("/"))]
            if targets:
                return " ".join(targets)
        return ""

    def tool_commands(self) -> dict[str, tuple[str, str]]:
        """Each tool's key and command line. A linter counts only if the project depends on it."""
        commands = {}
        has_tests = self.folder.matching(*_TEST_FILES) or self._names_test_files()
        if has_tests and not self.tests_without_pytest():
            # Only `python -m` finds code that is not installed.
            commands["pytest"] = ("tests", "python -m pytest")
            if self.is_package() and "-m pytest" not in self._tasks():
                commands["pytest"] = ("tests", "pytest")
        if self.list_with("ruff"):
            commands["ruff"] = ("lint", f"ruff check --no-fix {self._own_targets('ruff check')}".strip())
        elif self.list_with("flake8") and self.is_configured("flake8", ".flake8"):
            commands["flake8"] = ("lint", f"flake8 {self._own_targets('flake8') or self._source_folder()}")
        mypy_has_files = self._mypy_has_files()
        has_mypy = self.list_with("mypy") and self.is_configured("mypy", "mypy.ini", ".mypy.ini")
        if has_mypy and mypy_has_files:
            commands["mypy"] = ("types", "mypy")
        elif has_mypy:
            commands["mypy"] = ("types", f"mypy {self._own_targets('mypy') or self._source_folder()}")
        elif self.list_with("pyright") and self._pyright_has_files():
            commands["pyright"] = ("types", "pyright")
        return commands

    def _names_test_files(self) -> bool:
        files = ("pyproject.toml", "pytest.ini", "tox.ini", "setup.cfg")
        return any(self.folder.find(name, r"^(python_files|testpaths)\s*=") for name in files)

    def _mypy_has_files(self) -> bool:
        if self.tools.table("mypy").values.keys() & {"files", "packages", "modules"}:
            return True
        pattern = r"^\[mypy\]\n(?:(?!\[).*\n)*?(files|packages|modules)\s*="
        return any(self.folder.find(name, pattern) for name in ("mypy.ini", ".mypy.ini", "setup.cfg"))

    def _pyright_has_files(self) -> bool:
        return "include" in self.tools.table("pyright").values or self.folder.has("pyrightconfig.json")

    def _source_folder(self) -> str:
        name = self.pyproject.table("project").text("name") or self.tools.table("poetry").text("name")
        return shlex.quote(self.folder.first("src", name.lower().replace("-", "_") or "src") or ".")

    def has_tests_per_package(self) -> bool:
        """pytest fails where it finds no test, and in the root it would run those of all packages."""
        if not self.folder.is_only_workspace("python"):
            return False
        tests = self.folder.matching(*_TEST_FILES)
        folders = [f"{package.folder}/" for package in self.folder.packages("python")]
        all_have_tests = all(any(test.startswith(folder) for test in tests) for folder in folders)
        return all_have_tests and all(test.startswith(tuple(folders)) for test in tests)


def _names(requirements: list[str]) -> set[str]:
    matches = (re.match(r"\s*(\w[\w.-]*)", line) for line in requirements)
    return {match[1].lower().replace("_", "-") for match in matches if match}


def _group_members(groups: Table, name: str, seen: set[str]) -> set[str]:
    items = groups.values.get(name)
    if name in seen or not isinstance(items, list):
        return set()
    seen.add(name)
    members = _names([item for item in items if isinstance(item, str)])
    for item in items:
        if isinstance(item, dict):
            members |= _group_members(groups, str(item.get("include-group")), seen)
    return members


def _set_up_python(project: _Project) -> ActionStep:
    folder = project.folder
    if folder.has(".python-version"):
        inputs = {"python-version-file": folder.from_top(".python-version")}
    else:
        inputs = {"python-version": folder.tool_version("python") or _allowed_version(project)}
    return ActionStep("actions/setup-python@v7", inputs)


def _allowed_version(project: _Project) -> str:
    """The oldest that the project allows, as its lock file has wheels for that; 3.11 if it may be."""
    allowed = project.pyproject.table("project").text("requires-python")
    allowed = allowed or project.tools.table("poetry", "dependencies").text("python")
    allowed = allowed or project.folder.find("setup.py", r"""python_requires\s*=\s*["'](.+?)["']""") or ""
    lowest = re.search(r"(>=|>|\^|~=|~|==|^)\s*3\.(\d+)(\.[\d*]+)?", allowed)
    if lowest is None:
        return "3.x"
    minor = int(lowest[2])
    is_one_version = lowest[1] in ("==", "~", "") or (lowest[1] == "~=" and lowest[3])
    if not is_one_version and not re.search(r"<=?\s*3\.(\d|10|11)\b", allowed):
        minor = max(minor, 11)
    return f"3.{minor}.x"


class _Installer(NamedTuple):
    steps: list[str]
    run: str  # what goes before a command, to run it in the project's environment


def _installer_for(project: _Project, tools: list[str]) -> _Installer:
    lists = project.lists_to_install(tools)
    missing = [tool for tool in tools if not project.list_with(tool)]
    installers = {"uv": _uv, "poetry": _poetry, "pdm": _pdm, "pip": _pip}
    return installers[project.manager](project, lists, missing)


def _options(lists: list[DependencyList], kind: str, option: str) -> list[str]:
    names = dict.fromkeys(each.name for each in lists if each.kind == kind)
    return [f"{option} {shlex.quote(name)}" for name in names]


def _extras(project: _Project, lists: list[DependencyList], option: str) -> list[str]:
    has_extras = any(each.kind == "extra" for each in project.lists)
    has_conflicts = "conflicts" in project.tools.table("uv").values
    if has_extras and not has_conflicts and project.folder.own_ci_says("--all-extras"):
        return ["--all-extras"]
    return _options(lists, "extra", option)


def _uv(project: _Project, lists: list[DependencyList], missing: list[str]) -> _Installer:
    options = []
    if project.folder.has("uv.lock"):
        options.append("--frozen")
    if project.folder.packages("python"):
        options.append("--all-packages")
    default_groups = project.tools.table("uv").values.get("default-groups", ["dev"])
    if isinstance(default_groups, list):  # or else it is "all"
        options += _options([each for each in lists if each.name not in default_groups], "group", "--group")
    options += _extras(project, lists, "--extra")
    version = project.tools.table("uv").text("required-version")
    if version[:1].isdigit():
        version = f"=={version}"
    steps = [f"pipx install {shlex.quote('uv' + version)}", " ".join(["uv sync", *options])]
    if missing:
        steps.append(" ".join(["uv pip install", *missing]))
    run = " ".join(["uv run", *options, *(f"--with {tool}" for tool in missing)])
    return _Installer([*steps, _ADD_TO_PATH.format("$PWD/.venv")], run + " ")


def _poetry(project: _Project, lists: list[DependencyList], missing: list[str]) -> _Installer:
    version = project.folder.find("poetry.lock", r"@generated by Poetry (\d+(?:\.\d+)+) ")
    groups = project.tools.table("poetry", "group")
    optional = [each for each in lists if groups.table(each.name).values.get("optional")]
    options = _options(optional, "group", "--with") + _extras(project, lists, "--extras")
    steps = [
        f"pipx install poetry=={version}" if version else "pipx install poetry",
        'poetry env use "$(command -v python)"',
        " ".join(["poetry install", *options]),
    ]
    if missing:
        steps.append(" ".join(["poetry run pip install", *missing]))
    return _Installer([*steps, _ADD_TO_PATH.format("$(poetry env info --path)")], "poetry run ")


def _pdm(project: _Project, lists: list[DependencyList], missing: list[str]) -> _Installer:
    if project.folder.has("pdm.lock"):
        install = "pdm sync"
    else:
        install = "pdm install --frozen-lockfile"
    steps = [
        "pipx install 'pdm[locked]'",  # with the dependencies that it was released with
        "python -m venv .venv",
        " ".join([install, *_options(lists, "extra", "--group")]),  # PDM adds the dev groups itself
    ]
    if missing:
        steps.append(" ".join([".venv/bin/pip install", *missing]))
    return _Installer([*steps, _ADD_TO_PATH.format("$PWD/.venv")], "pdm run ")


def _pip(project: _Project, lists: list[DependencyList], missing: list[str]) -> _Installer:
    words = []
    extras = dict.fromkeys(each.name for each in lists if each.kind == "extra")
    if extras:
        words.append("-e " + shlex.quote(f".[{','.join(extras)}]"))
    elif project.is_package():
        words.append("-e .")
    groups = _options(lists, "group", "--group")
    words += groups + _options(lists, "file", "-r") + missing
    words += [shlex.quote(each.name) for each in lists if each.kind == "requirement"]
    steps = []
    if groups:
        steps.append("python -m pip install --upgrade 'pip>=25.1'")  # the first with --group
    if words:
        steps.append(" ".join(["pip install", *words]))
    return _Installer(steps, "")
