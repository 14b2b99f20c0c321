"""The commands and toolchains of Go, Rust and Java projects."""

import re

from gkgate.setup.stack import ActionStep, FoundCommand, SourceFolder, Stack

# `./...` stops at the edge of a module, and go fails in one that has no package, such as a list of tools.
_IN_EACH_MODULE = """\
find . -name go.mod ! -path '*/testdata/*' ! -path '*/vendor/*' ! -path '*/[._]*' | while read -r file; do
  packages=$(go -C "${{file%/*}}" list ./...)
  [ -z "$packages" ] || go -C "${{file%/*}}" {verb} ./...
done"""
_NOT_BUILT_BY_GO = re.compile(r"(^|/)(testdata/|vendor/|[._])")


def go_stack(folder: SourceFolder, given_command: str | None) -> Stack | None:
    file = folder.first("go.work", "go.mod")
    if file is None:
        return None
    inputs = {"go-version-file": folder.from_top(folder.first(".go-version") or file)}
    if not folder.find(folder.first(".go-version") or file, r"^(?:go )?(1\.\d+)"):
        inputs = {"go-version": "stable"}
    stack = Stack("go", folder.path, steps=[ActionStep("actions/setup-go@v7", inputs)])
    each_package = file == "go.work" and folder.is_only_workspace("go")
    has_inner_modules = not all(map(_NOT_BUILT_BY_GO.search, folder.matching("*/go.mod")))
    for key, verb in (("tests", "test"), ("lint", "vet")):
        line = f"go {verb} ./..."
        if file == "go.work" and not each_package:  # ./... stops at the edge of a module
            line = f"go list -m -f '{{{{.Path}}}}/...' | xargs go {verb}"
        elif file == "go.mod" and has_inner_modules:
            line = _IN_EACH_MODULE.format(verb=verb)
        stack.commands.append(FoundCommand(key, line, each_package))
    return stack


def rust_stack(folder: SourceFolder, given_command: str | None) -> Stack | None:
    if not folder.has("Cargo.toml"):
        return None
    cargo = folder.manifest("Cargo.toml")
    # In the root folder, Cargo would take the default members for the root's own package.
    has_default_members = "package" in cargo.values and "default-members" in cargo.table("workspace").values
    each_package = folder.is_only_workspace("rust") and not has_default_members
    options = ""
    if "workspace" in cargo.values and not each_package:
        options += " --workspace"
    if folder.has("Cargo.lock"):
        options += " --locked"
    stack = Stack("rust", folder.path, [FoundCommand("tests", f"cargo test{options}", each_package)])

    if folder.first("rust-toolchain.toml", "rust-toolchain"):
        stack.steps.append("rustup toolchain install")  # with no name, it reads that file
    else:
        # `rust-version` is only the oldest that can build the crate, often not its tests.
        version = folder.tool_version("rust") or "stable"
        stack.steps.append(f"rustup toolchain install {version} --profile minimal")
        stack.steps.append(f"rustup default {version}")
    uses_clippy = folder.own_ci_says("cargo clippy")
    if uses_clippy:
        line = f"cargo clippy{options}"
        if any(map(folder.own_ci_says, ("-D warnings", "-Dwarnings", "--deny warnings"))):
            line += " -- -D warnings"
        stack.commands.append(FoundCommand("lint", line, each_package))
    if uses_clippy or "clippy" in (given_command or ""):
        stack.steps.append("rustup component add clippy")
    return stack


def java_stack(folder: SourceFolder, given_command: str | None) -> Stack | None:
    file = folder.first(
        "pom.xml", "build.gradle.kts", "build.gradle", "settings.gradle.kts", "settings.gradle"
    )
    if file is None:
        return None
    if file == "pom.xml":
        # Only `verify` runs integration tests, and makes the jars that one module may need of another.
        needs_jars = "<modules>" in folder.text(file) or "maven-failsafe-plugin" in folder.text(file)
        goal = "verify" if needs_jars else "test"
        line = f"{_wrapper_or(folder, 'mvnw', 'mvn')} --batch-mode {goal}"
    else:
        line = f"{_wrapper_or(folder, 'gradlew', 'gradle')} test"
    inputs = {"distribution": "temurin"}
    version_file = folder.first(".java-version", ".sdkmanrc")
    if version_file:
        inputs["java-version-file"] = folder.from_top(version_file)
    else:
        inputs["java-version"] = _java_version(folder.text(file))
    return Stack(
        "java", folder.path, [FoundCommand("tests", line)], [ActionStep("actions/setup-java@v5", inputs)]
    )


def _wrapper_or(folder: SourceFolder, wrapper: str, program: str) -> str:
    if not folder.has(wrapper):
        return program
    if folder.is_executable(wrapper):
        return f"./{wrapper}"
    return f"bash {wrapper}"  # it was committed on Windows


_JAVA_VERSION = re.compile(
    r"(?:<(?:java\.version|(?:maven\.compiler\.)?(?:release|source|target))>|JavaLanguageVersion\.of\(|"
    r"""jvmToolchain\(|sourceCompatibility\s*=?\s*(?:JavaVersion\.VERSION_|["'])?)(?:1[._])?(\d+)"""
)


def _java_version(build_file: str) -> str:
    """The newest that the build names. Build tools need 17, which still compiles for 7 and later."""
    versions = [int(version) for version in _JAVA_VERSION.findall(build_file)]
    if versions and min(versions) < 7:
        return "11"
    return str(max([17, *versions]))
