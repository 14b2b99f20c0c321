import os
import random
import shutil

import pytest

from tests.git.oracle import by_git, by_gk

FOLDERS = ["", "src", "src/deep", "docs", "a", "a.b", "a-b", "src/a", "ü", "with space", ".graphkit"]
NAMES = ["a", "a.py", "b.py", "deep", "guide.md", "a0", "build", "x y.txt", "-n", "日本.md", "[x].py"]
PATTERNS = ["/src", "src/", "*.py", "*.md", "/docs", "a", "a/", "src/**", "**/deep", "/*", "src/*.py", "a*"]
PATTERNS += ["src/**/a.py", "[ab].py", "?", "/ü", "\\[x].py", "deep/", "*"]


def clear(path):
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def free_place(repo, chance):
    path = repo.path / chance.choice(FOLDERS) / chance.choice(NAMES)
    for parent in reversed(path.parents):
        if parent.is_relative_to(repo.path) and (parent.is_symlink() or parent.is_file()):
            parent.unlink()
    path.parent.mkdir(parents=True, exist_ok=True)
    clear(path)
    return path


def disturb(repo, chance):
    files = sorted(
        p for p in repo.path.rglob("*") if ".git" not in p.parts and not p.is_symlink() and p.is_file()
    )
    victim = chance.choice(files) if files else None
    match chance.randrange(11):
        case 0 if victim:
            victim.write_text(str(chance.random()))
        case 1 if victim:
            victim.unlink()
        case 2 if victim:
            victim.chmod(victim.stat().st_mode ^ 0o100)
        case 3 if victim:
            content = victim.read_bytes()
            victim.unlink()
            free_place(repo, chance).write_bytes(content)
        case 4:
            os.symlink(chance.choice(["a.py", "nowhere", "../docs"]), free_place(repo, chance))
        case 5:
            repo.git("add", "-A")
        case 6 if victim:
            verb = chance.choice([("add",), ("add", "-N"), ("add", "-f"), ("rm", "--cached", "-f")])
            repo.run("git", "--literal-pathspecs", *verb, "--", str(victim))
        case 7:
            repo.commit()
        case _:
            free_place(repo, chance).write_text(str(chance.randrange(3)))


@pytest.mark.parametrize("seed", range(12))
def test_fingerprint_is_what_plain_git_computes(repo, seed):
    chance = random.Random(seed)
    for _ in range(8):
        for _ in range(7):
            disturb(repo, chance)
        scope = [chance.choice(["", "", "!"]) + p for p in chance.sample(PATTERNS, chance.randrange(4))]
        assert by_gk(repo, scope) == by_git(repo, scope), scope
        assert by_gk(repo, scope, staged=True) == by_git(repo, scope, add=False), scope
    repo.commit()
    assert by_gk(repo, scope, revision="HEAD") == by_git(repo, scope)
