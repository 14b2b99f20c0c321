import json

from gkgate.git.repository import open_repository
from gkgate.git.snapshot import at_commit, at_worktree
from gkgate.workspaces.discovery import read_workspace
from gkgate.workspaces.fingerprints import package_fingerprint


def write(repo, files):
    for path, content in files.items():
        repo.write(path, content if isinstance(content, str | bytes) else json.dumps(content))


def head(repo):
    return at_commit(open_repository(repo.path), "HEAD")


def fingerprints(snapshot, **options):
    packages = read_workspace(snapshot).packages
    return {package.name: package_fingerprint(snapshot, package, **options) for package in packages}


def differing(before, after):
    return {name for name in after if after[name] != before.get(name)}


def due(repo, files, **options):
    """Write the files, and name the packages whose fingerprints that changes."""
    before = fingerprints(at_worktree(repo.path), **options)
    write(repo, files)
    return differing(before, fingerprints(at_worktree(repo.path), **options))


def graph(repo):
    """Each package's direct dependencies of every sort."""
    return {
        package.name: {other.name for other in package.dependencies + package.test_dependencies}
        for package in read_workspace(at_worktree(repo.path)).packages
    }
