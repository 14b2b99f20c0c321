"""Where on GitHub this copy of gk came from, so that a workflow can use the action of the same version."""

import json
import re
from importlib.metadata import PackageNotFoundError, distribution
from pathlib import Path
from urllib.parse import unquote, urlsplit

from gkgate.git.process import git_line

_ON_GITHUB = re.compile(r"github\.com[:/]([\w.-]+/[\w.-]+?)(?:\.git)?/?$")


def own_action() -> str | None:
    """OWNER/REPO@COMMIT, from the git URL or the clone that pip installed (PEP 610)."""
    try:
        origin = json.loads(distribution("gkgate").read_text("direct_url.json") or "{}")
    except PackageNotFoundError:
        return None
    url, commit = origin.get("url", ""), origin.get("vcs_info", {}).get("commit_id")
    clone = Path(unquote(urlsplit(url).path))
    if url.startswith("file:") and (clone / "action.yml").is_file():
        url = git_line(clone, "config", "remote.origin.url") or ""
        commit = git_line(clone, "merge-base", commit or "HEAD", "origin/HEAD")  # one that GitHub has
    found = _ON_GITHUB.search(url)
    return f"{found[1]}@{commit}" if found and commit else None
