import hashlib
import subprocess

import pytest

from gkgate.memory.adding import capture_file
from tests.memory.helpers import MEMORY, add, changes, days_ago, found, note, only_additions, states
from tests.support import GK

GRAPHKIT_NOTE = """\
---
id: report-1a2b3c4d
type: knowledge
source: .graphkit/evidence/report.md
created_at: 2026-01-05T10:00:00.000Z
valid_from: 2026-01-05T10:00:00.000Z
valid_to: null
salience: 0.7
expired: false
tags: [audit]
superseded_by:
generated: {by: "process:memory-persist", at: 2026-01-05T10:00:00.000Z}
sources:
  - resource: .graphkit/evidence/report.md
owner: {team: platform}
---
The audit found an open redirect.
"""


def test_capture_is_idempotent_and_has_graphkits_identity(repo):
    first = repo.json("memory", "add", "Deploys need a ticket", "--source", "ops/deploy.md")
    assert first["id"] == "deploy-" + hashlib.sha1(b"ops/deploy.mdDeploys need a ticket").hexdigest()[:8]
    repo.commit()
    again = repo.json(
        "memory", "add", "-", "--source", "ops/deploy.md", stdin="\ufeffDeploys need a ticket\r\n"
    )
    assert again == first | {"created": False}
    assert changes(repo) == []


def test_changed_text_supersedes_and_old_text_can_return(repo):
    ids = []
    for text in ("port 80", "port 443", "port 80", "port 8080", "port 443"):
        ids.append(add(repo, text, "--source", "net.md", "--replace"))
        assert found(repo, "port") == ids[-1:]
        assert only_additions(repo)
        repo.commit()
    old = repo.json("memory", "show", ids[0])
    assert (old["state"], old["superseded_by"], old["status"]) == ("superseded", ids[-1], "deprecated")


def test_notes_from_one_source_stand_side_by_side(repo):
    ids = [add(repo, text, "--source", "net.md") for text in ("port 80", "port 443", "port 80")]
    assert states(repo) == dict.fromkeys(ids[:2], "live")
    assert "--source" in repo.gk("memory", "add", "port 22", "--replace", code=2)


def test_a_correction_supersedes_by_id(repo):
    wrong = add(repo, "The cache is Redis")
    right = add(repo, "The cache is Valkey", "--supersedes", wrong)
    assert states(repo) == {wrong: "superseded", right: "live"}
    assert repo.json("memory", "add", "x", "--supersedes", "nope", code=1)["code"] == "MEMORY_NOT_FOUND"
    add(repo, "The cache is Redis", "--supersedes", right)
    assert found(repo, "cache") == [wrong]


def test_graphkits_notes_are_read_and_never_rewritten(repo):
    repo.write(f"{MEMORY}/report-1a2b3c4d.md", GRAPHKIT_NOTE)
    repo.commit()
    assert found(repo, "redirect") == ["report-1a2b3c4d"]
    assert repo.json("memory", "touch", "report-1a2b3c4d")["use_count"] == 3
    repo.gk("memory", "trace")
    repo.write(".graphkit/evidence/report.md", "The audit found an open redirect.\n")
    assert not capture_file(repo.path, ".graphkit/evidence/report.md").superseded
    repo.write(".graphkit/evidence/report.md", "The redirect is closed.\n")
    assert capture_file(repo.path, ".graphkit/evidence/report.md").superseded == ["report-1a2b3c4d"]
    assert repo.read(f"{MEMORY}/report-1a2b3c4d.md") == GRAPHKIT_NOTE
    assert repo.json("memory", "show", "report-1a2b3c4d")["owner"] == {"team": "platform"}


def test_adding_a_known_text_keeps_unknown_fields(repo):
    repo.write(f"{MEMORY}/report-1a2b3c4d.md", GRAPHKIT_NOTE)
    add(repo, "The audit found an open redirect.", "--source", ".graphkit/evidence/report.md", "--tag", "web")
    (entry,) = repo.json("memory", "list")["memories"]
    assert (entry["owner"], entry["tags"], entry["salience"]) == ({"team": "platform"}, ["web"], 0.7)


def test_evidence_is_captured_without_its_provenance(repo):
    repo.add("tests", b"12 passed\n")
    first = capture_file(repo.path, ".graphkit/evidence/tests.md")
    assert first.note.body == "12 passed"
    repo.write("src/app.py", "x = 2\n")
    repo.add("tests", b"12 passed\n")
    assert not capture_file(repo.path, ".graphkit/evidence/tests.md").created


@pytest.mark.parametrize("content", [None, " \n", b"\x89PNG\0\0"])
def test_evidence_without_text_gives_no_note(repo, content):
    if content:
        repo.write("out.md", content)
    assert capture_file(repo.path, "out.md") is None


def test_long_evidence_keeps_its_start_and_end(repo):
    repo.write("log.md", "opening\n" + "filler line\n" * 200_000 + "closing\n")
    body = capture_file(repo.path, "log.md").note.body
    assert body.startswith("opening") and body.endswith("closing") and len(body) < 20_000


def test_notes_hold_no_secret_and_no_absolute_path(repo):
    added = repo.json(
        "memory", "add", f"log in with hunter2hunter2 in {repo.path}/src", DB_PASSWORD="hunter2hunter2"
    )
    text = added["file"] + repo.read(added["file"])
    assert "hunter2" not in text and str(repo.path) not in text
    assert added["masked"] == ["DB_PASSWORD", "a path of this machine"]


def test_no_field_of_a_note_holds_a_secret_and_add_says_what_it_masked(repo):
    secret = "madeup7secret"
    repo.write(".env", f"DB_PASS={secret}\n")
    said = repo.gk("memory", "add", secret, "--tag", secret, "--source", f"{secret}.md", "--type", secret)
    assert "masked in the note: DB_PASS in .env" in said.err
    assert repo.json("memory", "add", "x", "--path", f"src/{secret}*", code=1)["code"] == "SECRET_FOUND"
    (file,) = (repo.path / MEMORY).glob("*.md")
    assert secret not in file.name + file.read_text() + said.out + said.err


def test_ordinary_words_and_numbers_stay_in_a_note(repo):
    text = "The buffer is 8192 bytes, and tests need postgres 15"
    added = repo.json("memory", "add", text, MAX_THINKING_TOKENS="8192", POSTGRES_PASSWORD="postgres")
    assert (text in repo.read(added["file"]), added["masked"]) == (True, [])


@pytest.mark.parametrize(
    "text", ["---\nid: other\nexpired: true\n---\nbody", "../../x: y", "!!!", "\x1b[2Ja\x07b"]
)
def test_text_stays_text(repo, text):
    note_id = add(repo, "--tag", "a: [b]", "-", stdin=text)
    assert states(repo) == {note_id: "live"}
    assert "\x07" not in repo.gk("memory", "show", note_id).out
    assert repo.json("memory", "show", note_id)["tags"] == ["a: [b]"]


@pytest.mark.parametrize(
    ("data", "code"),
    [(b" \n", "MEMORY_EMPTY"), (b"caf\xe9", "MEMORY_MALFORMED"), (b"x " * 600_000, "FILE_TOO_LARGE")],
    ids=["blank", "latin-1", "huge"],
)
def test_bad_text_is_refused(repo, data, code):
    assert repo.json("memory", "add", "-", stdin=data, code=1)["code"] == code
    assert changes(repo) == []


def test_malformed_notes_are_counted_and_named(repo):
    bad = {
        "open": "---\nid: a\nkiwi",
        "yaml": "---\ntags: [a\n---\nkiwi",
        "type": "---\nsalience: high\n---\nkiwi",
        "time": "---\nvalid_to: soon\n---\nkiwi",
        "paths": "---\npaths: [../x]\n---\nkiwi",
        "empty": "",
        "bytes": b"kiwi \xff",
        "huge": "kiwi " * 300_000,
        "conflict": "<<<<<<< HEAD\nkiwi\n=======\nlime\n>>>>>>> x\n",
    }
    for name, content in bad.items():
        repo.write(f"{MEMORY}/{name}.md", content)
    repo.write(f"{MEMORY}/events/cut.json", '{"version": 1, "events": [')
    (repo.path / MEMORY / "outside.md").symlink_to(repo.write("../secret.md", "kiwi"))
    note(repo, "good", "kiwi")
    data = repo.json("memory", "recall", "kiwi")
    assert [hit["id"] for hit in data["results"]] == ["good"]
    expected = {f"{MEMORY}/{name}.md" for name in (*bad, "outside")} | {f"{MEMORY}/events/cut.json"}
    assert {entry["file"] for entry in data["malformed_files"]} == expected
    assert data["malformed"] == len(expected)
    assert "open.md: line 1: the frontmatter is never closed" in repo.gk("memory", "list").err
    assert repo.json("memory", "show", "type", code=1)["code"] == "MEMORY_MALFORMED"


def test_files_as_people_save_them(repo):
    repo.write(
        f"{MEMORY}/windows.md",
        "\ufeff\r\n---\r\nid: 0123\r\ntags: [no]\r\ncreated_at: 2026-01-05\r\n---\r\nkiwi\r\n",
    )
    repo.write(f"{MEMORY}/team/plain.md", "kiwi, with no frontmatter\n")
    for ignored in ("index.md", "log.md", "a/b/deep.md", "._fork.md"):
        repo.write(f"{MEMORY}/{ignored}", "kiwi")
    assert sorted(found(repo, "kiwi")) == ["0123", "plain"]


def test_a_missing_folder_is_empty_and_stays_missing(folder):
    assert found(folder, "anything") == []
    assert folder.json("memory", "trace")["total"] == 0
    assert folder.json("memory", "list")["count"] == 0
    assert list(folder.path.iterdir()) == []


@pytest.mark.parametrize("command", [["recall", "x"], ["list"], ["trace"], ["add", "x"], ["touch", "x"]])
def test_an_unreadable_folder_is_an_error(repo, command):
    repo.write(MEMORY, "a file where the folder belongs")
    assert repo.json("memory", *command, code=1)["code"] == "MEMORY_DIR_UNREADABLE"


def test_expire_hides_until_touched(repo):
    note(repo, "a", "kiwi", created_at=days_ago(0))
    for _ in range(2):
        assert repo.json("memory", "expire", "a")["state"] == "expired"
        assert found(repo, "kiwi") == []
        assert repo.json("memory", "touch", "a")["state"] == "live"
        assert found(repo, "kiwi") == ["a"]
    assert "did you mean" in repo.gk("memory", "touch", "aa", code=1)


def test_concurrent_writers_lose_nothing(repo):
    shared = add(repo, "shared kiwi")
    commands = [["add", "lime one"], ["add", "lime two"], *[["recall", "kiwi"]] * 3, ["trace"]]
    running = [
        subprocess.Popen([GK, "memory", *c], cwd=repo.path, stdout=subprocess.DEVNULL) for c in commands
    ]
    assert [process.wait() for process in running] == [0] * len(commands)
    assert len(found(repo, "lime")) == 2
    assert repo.json("memory", "show", shared)["use_count"] == 4
