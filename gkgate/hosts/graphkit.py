"""What GraphKit left in a project that gets in gk's way. gk names these files, and never removes them."""

import re
from pathlib import Path

from gkgate.base.files import MIB, Disk
from gkgate.git.process import tracked
from gkgate.git.project import STATE_DIR
from gkgate.hosts.agents import kit_sources
from gkgate.hosts.host import Host
from gkgate.hosts.kit.installer import install
from gkgate.hosts.kit.manifest import read_manifest

_HOOKS = ("graph-state-guard", "evidence-persist", "memory-persist", "lease-enforce")
# Not runs/index.jsonl, which alone says how GraphKit's runs ended.
_LOCAL = (
    *("active", ".last-index", ".trace-log", "runs/.active"),
    *("memory/.links.json", "memory/patterns", "memory/suggestions"),
)


def tracked_local_files(root: Path) -> list[str]:
    """Pointers, logs and indexes. Tracked, they conflict across branches and can hold absolute paths."""
    local = [f"{STATE_DIR}/{name}" for name in _LOCAL]
    found = tracked(root, *local)
    return [path for path in local if any(f"{file}/".startswith(f"{path}/") for file in found)]


def settings_files(host: Host) -> list[str]:
    return [f"{host.folder}/{name}.json" for name in ("settings", "settings.local", "hooks")]


def settings_with_old_hooks(root: Path, host: Host) -> list[str]:
    call = re.compile(rf"(?:{'|'.join(_HOOKS)})\.cjs".encode())
    return [path for path in settings_files(host) if call.search(Disk(root).read(path, 16 * MIB) or b"")]


def old_kit_files(root: Path, host: Host) -> list[str]:
    """GraphKit's kit files: those that gk's kit has no use for, and those that lie where gk's would."""
    names = [f"hooks/{name}.cjs" for name in _HOOKS] + ["extensions/gk-subagent.ts"]
    marks = [".gk.json", *names]
    if host.id == "opencode":
        marks.append("skill/gk-execute")
        names += [f"agent/{path.name}" for path in kit_sources("agents")]
        names += [f"skill/{path.stem}/SKILL.md" for path in kit_sources("skills")]
    if not any((root / host.folder / mark).exists() for mark in marks):
        return []  # with no sign of GraphKit, a file of such a name is the user's
    renamed = [f"{host.folder}/{name}" for name in names if (root / host.folder / name).is_file()]
    return renamed + [path for path, action in install(root, host, dry_run=True) if action == "foreign"]


def has_old_rules(root: Path, host: Host) -> bool:
    """Whether the kit was installed over a section of AGENTS.md that gk did not write."""
    return read_manifest(root, host).files.get("AGENTS.md") == ""
