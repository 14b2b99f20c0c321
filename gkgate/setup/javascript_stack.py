"""A JavaScript project's scripts, and installing it with npm, pnpm, Yarn or Bun."""

import re
import shlex

from gkgate.setup.stack import ActionStep, FoundCommand, SourceFolder, Stack
from gkgate.workspaces.manifests import Table, join

# The names that people give to a script, best first.
_SCRIPT_NAMES = {
    "tests": ("test", "test:ci", "test:run", "test:unit", "test-unit", "tests"),
    "lint": ("lint:check", "lint:ci", "lint", "check:lint", "test:lint", "eslint"),
    "types": (
        *("typecheck", "type-check", "types:check", "check-types", "check:types", "test:types", "lint:types"),
        *("check:type", "tsc"),
    ),
}
_UNFIT = re.compile(
    r"--(fix|write)(?![\w=-])|"  # it changes files
    r"--watch(All)?(?![\w=-])|\bvitest (watch|dev)\b|"  # it never ends
    r"\bnx affected\b|--(affected|changed|changedSince|onlyChanged|since)\b|"  # it may run nothing
    r"no test specified"  # npm's placeholder
)
_RUNS_PACKAGES = re.compile(
    r"\b(turbo|nx|lerna|wsrun)\b|\bpnpm\b.* (-r|--recursive|--filter|-F)\b|\bbun\b.* --filter|"
    r"\bworkspaces\b| -ws\b"
)
_RUNNER_WORDS = {
    *("turbo", "nx", "lerna", "wsrun", "npm", "npx", "pnpm", "yarn", "bun"),
    *("run", "run-many", "workspaces", "foreach"),
}
_LOCK_FILES = {
    "pnpm-lock.yaml": "pnpm",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "yarn.lock": "yarn",
    "package-lock.json": "npm",
    "npm-shrinkwrap.json": "npm",
}
_PNPM_BY_LOCK_VERSION = {"5": "7", "6": "8", "9": "10"}


def javascript_stack(folder: SourceFolder, given_command: str | None) -> Stack | None:
    if not folder.first("package.json", "package-lock.json"):
        return None
    package = folder.manifest("package.json")
    manager, version = _manager(folder, package)
    stack = Stack("javascript", folder.path, steps=[_set_up_node(folder, package)])
    stack.steps += _install(folder, manager, version)
    scripts = package.table("scripts")
    if _packages_need_building(folder):
        stack.steps += _build(scripts, manager)
    for key in _SCRIPT_NAMES:
        command = _command_for(key, folder, scripts, manager)
        if command:
            stack.commands.append(command)
    return stack


def _manager(folder: SourceFolder, package: Table) -> tuple[str, str | None]:
    """Its name, and the version that the project asks for."""
    declared = re.match(r"\^?(npm|pnpm|yarn|bun)@(\d[\w.-]*)", package.text("packageManager"))
    if declared:
        return declared[1], declared[2]
    lock_file = folder.first(*_LOCK_FILES)
    if lock_file:
        manager = _LOCK_FILES[lock_file]
    elif folder.has("pnpm-workspace.yaml"):
        manager = "pnpm"
    elif folder.has("bunfig.toml"):
        manager = "bun"
    else:
        manager = "npm"
    version = folder.find(f".{manager}-version", r"(\d[\w.-]*)") or folder.tool_version(manager)
    if version is None and manager == "bun":
        version = package.table("engines").text(manager) or None
    return manager, version


def _set_up_node(folder: SourceFolder, package: Table) -> ActionStep:
    file = folder.first(".nvmrc", ".node-version")
    version = folder.tool_version("node")
    is_in_package = package.table("volta").text("node") or package.table("engines").text("node")
    if file is None and version is None and is_in_package:
        file = "package.json"
    if file:
        return ActionStep("actions/setup-node@v7", {"node-version-file": folder.from_top(file)})
    return ActionStep("actions/setup-node@v7", {"node-version": version or "lts/*"})


def _install(folder: SourceFolder, manager: str, version: str | None) -> list[str]:
    """Without a lock file, none is written."""
    is_locked = any(folder.has(name) for name, owner in _LOCK_FILES.items() if owner == manager)
    # A lock file that the project's own CI does not insist on is often behind package.json.
    insists = any(map(folder.own_ci_says, ("--frozen-lockfile", f"{manager} ci")))
    may_be_behind = folder.own_ci_says(f"run: {manager} install\n") and not insists
    if manager == "npm" and is_locked:
        return ["npm install --no-save" if may_be_behind else "npm ci"]
    if manager == "npm":
        return ["npm install --no-package-lock"]
    if manager == "yarn" and _is_modern_yarn(folder, version):
        flag = "--immutable" if is_locked else "--no-immutable"
        return ["npm install --global --force corepack", "corepack enable", f"yarn install {flag}"]
    if manager == "pnpm" and version is None:
        lock_version = folder.find("pnpm-lock.yaml", r"^lockfileVersion: '?(\d+)")
        version = _PNPM_BY_LOCK_VERSION.get(lock_version or "")
    flag = _lock_flag(manager, is_locked, may_be_behind)
    tool = shlex.quote(f"{manager}@{version or 'latest'}")
    return [f"npm install --global {tool}", f"{manager} install {flag}"]


def _lock_flag(manager: str, is_locked: bool, may_be_behind: bool) -> str:
    if manager == "bun" and (may_be_behind or not is_locked):
        return "--no-save"
    if not is_locked:
        return "--no-lockfile"
    if manager == "yarn" and may_be_behind:  # pnpm insists by itself in CI
        return "--pure-lockfile"
    return "--frozen-lockfile"


def _is_modern_yarn(folder: SourceFolder, version: str | None) -> bool:
    if version:
        return not version.startswith("1.")
    return "__metadata:" in folder.text("yarn.lock")


def _packages_need_building(folder: SourceFolder) -> bool:
    """Whether a package of the workspace imports another from files that only a build makes."""
    packages = folder.packages("javascript")
    used = {other for each in packages for other in (*each.dependencies, *each.test_dependencies)}
    for package in used:
        manifest = folder.manifest(join(package.folder, "package.json")).values
        entry_points = repr([manifest.get(name) for name in ("main", "module", "exports")])
        for output in re.findall(r"'(?:\./)?(dist|build|lib|out|esm|cjs)/", entry_points):
            if not folder.has(join(package.folder, output)):
                return True
    return False


def _build(scripts: Table, manager: str) -> list[str]:
    for name in ("build", "build:all"):
        if _is_fit(scripts, name):
            return [f"{manager} run {name}"]
    for_all = {
        "pnpm": ["pnpm --recursive run build"],
        "bun": ["bun run --filter '*' build"],
        "npm": ["npm run build --workspaces --if-present"],
    }
    return for_all.get(manager, [])


def _body(scripts: Table, name: str) -> str:
    """A script's text, or that of the script for which it is only another name."""
    alias = re.fullmatch(r"(?:npm|pnpm|yarn|bun) (?:run )?(\S+)", scripts.text(name))
    if alias and alias[1] in scripts.values:
        return scripts.text(alias[1])
    return scripts.text(name)


def _is_fit(scripts: Table, name: str) -> bool:
    body = _body(scripts, name)
    return bool(body) and not _UNFIT.search(body)


def _fit_script(scripts: Table, key: str) -> str | None:
    for name in _SCRIPT_NAMES[key]:
        if _is_fit(scripts, name):
            return name
    if key == "types":
        for name in scripts.values:
            if re.fullmatch(r"(vue-)?tsc [^&|;]*--noEmit( --(?!watch)\S+)*", scripts.text(name)):
                return name
    return None


def _command_for(key: str, folder: SourceFolder, scripts: Table, manager: str) -> FoundCommand | None:
    name = _fit_script(scripts, key)
    if name is None or _only_runs_packages(scripts.text(name), name):
        command = _command_per_package(key, folder, manager)
        if command:
            return command
        if (
            key == "lint"
            and name
            and any(_UNFIT.search(each.text(name)) for each in _package_scripts(folder))
        ):
            return None
    if name:
        line = f"{manager} run {shlex.quote(name)}"
        if "react-scripts test" in scripts.text(name):
            line = f"CI=true {line}"  # or it waits for changes
        return FoundCommand(key, line)
    if key == "tests" and manager == "bun" and folder.matching("*.test.[jt]s", "*.test.[jt]sx"):
        return FoundCommand(key, "bun test")
    return None


def _only_runs_packages(script: str, name: str) -> bool:
    """Whether running each package's script of this name does all that the root's does."""
    if not _RUNS_PACKAGES.search(script) or re.search(r"&&|;", script):
        return False
    without_filters = re.sub(r"(--filter|-F)[ =]\S+", "", script)
    words = {word.rpartition("=")[2] for word in without_filters.split() if not re.fullmatch(r"-[^=]*", word)}
    return {word for word in words - _RUNNER_WORDS if not word.isdigit()} == {name}


def _package_scripts(folder: SourceFolder) -> list[Table]:
    packages = folder.packages("javascript")
    return [folder.manifest(join(each.folder, "package.json")).table("scripts") for each in packages]


def _command_per_package(key: str, folder: SourceFolder, manager: str) -> FoundCommand | None:
    packages = folder.packages("javascript")
    if not folder.is_only_workspace("javascript"):
        return None
    all_scripts = _package_scripts(folder)
    name = max(_SCRIPT_NAMES[key], key=lambda name: sum(name in each.values for each in all_scripts))
    if any(not package.folder and name in package.scripts for package in packages):
        return None  # the root is a package too, and its script would run all the others again
    bodies = [scripts.text(name) for scripts in all_scripts]
    if not any(bodies) or any(_UNFIT.search(body) for body in bodies):
        return None
    if all(bodies):
        return FoundCommand(key, f"{manager} run {name}", each_package=True)
    if manager in ("npm", "pnpm"):
        return FoundCommand(key, f"{manager} run --if-present {name}", each_package=True)
    # Yarn has no --if-present, and with it Bun still falls back to a program called `test`.
    runtime = "bun" if manager == "bun" else "node"
    lacks_script = f"""{runtime} -e "process.exit(require('./package.json').scripts?.['{name}'] ? 1 : 0)\""""
    return FoundCommand(key, f"{lacks_script} || {manager} run {name}", each_package=True)
