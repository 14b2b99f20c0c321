import json
import os

import pytest

from gkgate.evidence.record import id_of, sha256
from tests.support import GK

VIEW = ".graphkit/evidence/tests.md"


def state(repo, *options):
    reply = json.loads(repo.gk("gate", "--json", *options, code=None).out)
    return (reply.get("data") or reply["error"]["details"])["scorecard"]["tests"]


def test_scorecard_from_block_to_merge_to_stale(repo):
    assert repo.blocks().out == (
        "✗  tests  missing\n"
        "     nothing is recorded\n"
        "     fix: gk evidence add FILE --key tests\n\n"
        "BLOCK  1 of 1 key not satisfied in the working tree\n"
    )
    repo.add()
    digest = repo.json("gate")["manifest"]["tests"]["sha256"]
    assert repo.merges().out == (
        "✓  tests  attached  by test@example.com\n"
        "-  manifest of 1 file: --verbose lists it\n\n"
        "MERGE  1 key satisfied in the working tree\n"
    )
    assert f"manifest (sha256)\n{digest}  .graphkit/evidence/tests/{digest}.txt\n" in repo.merges("--verbose")
    repo.write("src/app.py", "x = 2\n")
    repo.blocks(naming="changed since it was attached  by test@example.com\n     changed since: src/app.py\n")


def test_json_has_graphkits_keys(repo):
    error = repo.json("gate", code=1)
    assert (error["code"], error["details"]["missing"]) == ("GATE_BLOCK", ["tests"])
    repo.add()
    data = repo.json("gate")
    assert (data["verdict"], data["scorecard"], data["freshness"]) == (
        "MERGE",
        {"tests": "ok"},
        {"tests": "fresh"},
    )
    repo.write("new", "")
    assert repo.json("gate", code=1)["details"]["stale"] == ["tests"]


def test_evidence_survives_commit_amend_squash_and_shallow_clone(repo):
    repo.git("switch", "-qc", "topic")
    repo.write("src/app.py", "x = 2\n")
    repo.add()
    repo.commit()
    repo.git("commit", "-q", "--amend", "-m", "reworded")
    repo.git("switch", "-q", "main")
    repo.git("merge", "-q", "--squash", "topic")
    repo.commit()
    repo.merges()
    repo.clone("--depth=1").merges()


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (lambda repo: (repo.path / "src/app.py").unlink(), "src/app.py"),
        (lambda repo: (repo.path / "src/app.py").chmod(0o755), "src/app.py"),
        (lambda repo: repo.git("mv", "src/app.py", "src/moved.py"), "src/app.py, src/moved.py"),
        (lambda repo: repo.write("src/deep/new.py", ""), "src/deep/new.py"),
        (lambda repo: os.symlink("src", repo.path / "link"), "link"),
    ],
)
def test_every_kind_of_change_is_named(repo, change, named):
    repo.write("src/dirty.py", "never committed\n")
    repo.add()
    change(repo)
    repo.blocks(naming=f"changed since: {named}\n")


def test_a_scope_names_only_its_files_and_a_shallow_clone_names_folders(repo):
    repo.criterion("tests", "paths: ['*.py']")
    repo.write("src/notes.md", "one")
    repo.add()
    repo.commit()
    repo.write("src/notes.md", "two")
    repo.merges()
    repo.write("src/app.py", "x = 2\n")
    repo.commit()
    repo.clone().blocks(naming="changed since: src/app.py\n")
    repo.clone("--depth=1").blocks(naming="changed since: src/\n")


def test_a_top_folder_with_thousands_of_files_keeps_the_record_small(repo):
    for number in range(2001):
        repo.write(f"f{number}", "")
    repo.add()
    assert repo.records()[0].stat().st_size < 1500
    repo.write("f7", "changed")
    repo.blocks(naming="changed since: f7\n")


def test_views_differ_only_by_what_they_hold(repo):
    repo.write("src/new.py", "y = 1\n")
    repo.add()
    repo.blocks("--staged", naming="nothing is recorded")
    repo.git("add", ".graphkit")
    repo.blocks("--staged", naming="src/new.py")
    repo.commit()
    repo.graph("tests, more")
    repo.blocks()
    repo.merges("--staged")
    repo.merges("--rev", "HEAD")


@pytest.mark.parametrize(
    ("paths", "said"), [("[/src, /scr]", "'/scr' matches no file"), ("['!*']", "every file")]
)
def test_a_scope_that_misses_blocks(repo, paths, said):
    repo.criterion("tests", f"paths: {paths}")
    repo.add()
    repo.blocks(naming=said)


def test_a_record_for_fewer_files_does_not_serve_a_wider_scope(repo):
    repo.criterion("tests", "paths: [/src]")
    repo.add()
    repo.criterion("tests", "paths: [/src, /docs]")
    repo.blocks(naming="fewer files")
    repo.add()
    repo.criterion("tests", "paths: [/docs]")
    repo.merges()


def test_default_freshness_is_strict_for_runs_and_files_alike(repo):
    repo.graph("tests, design", extra="")
    repo.add("design")
    repo.gk("evidence", "run", "--key", "tests", "true")
    repo.write("src/app.py", "x = 2\n")
    keys = repo.json("gate", code=1)["details"]["keys"]
    assert [(each["freshness"], each["blocks"]) for each in keys] == [("stale", True), ("stale", True)]


@pytest.mark.parametrize(("constraints", "code"), [("{}", 0), ("{no_write: true}", 1)])
def test_by_default_only_evidence_from_before_a_writer_may_be_stale(repo, constraints, code):
    repo.write(
        "graph.yaml",
        "metadata: {name: a}\ntopology: custom\n"
        "nodes:\n  plan: {agent: a, objective: Plan., evidence: [design]}\n"
        f"  build: {{agent: a, objective: Build., depend_on: [plan], constraints: {constraints}}}\n"
        "evidence: {required_keys: [design]}\n",
    )
    repo.add("design")
    repo.write("src/app.py", "x = 2\n")
    repo.gk("gate", code=code)


def test_criterion_and_report_keys_override_the_graph(repo):
    repo.graph("tests, design", extra="  freshness: strict\n  report_keys: [design]\n")
    repo.criterion("tests", "freshness: report")
    repo.add()
    repo.add("design")
    repo.write("src/app.py", "x = 2\n")
    repo.merges()
    repo.criterion("design", "freshness: strict")
    repo.blocks()


@pytest.mark.parametrize("freshness", ["strict", "report"])
def test_a_rejection_stands_until_it_is_superseded(repo, freshness):
    repo.graph(extra=f"  freshness: {freshness}\n")
    repo.add()
    repo.add("tests", b"no", "--fail", "--note", "leaks memory")
    repo.blocks(naming="rejected by test@example.com: leaks memory")
    repo.write("src/app.py", "x = 2\n")
    repo.blocks(naming="rejected")
    repo.write("src/app.py", "x = 1\n")
    repo.add()
    assert "passed after 1 failure" in repo.merges()


@pytest.mark.parametrize("first", ["pass", "fail"])
def test_clocks_never_decide_between_a_pass_and_a_failure(repo, first):
    for branch in (first, {"pass": "fail", "fail": "pass"}[first]):
        repo.git("switch", "-qc", branch, "main")
        repo.add("tests", branch.encode(), *(["--fail"] if branch == "fail" else []))
        repo.commit()
    repo.git("merge", "-q", "--no-edit", first)
    repo.blocks(naming="rejected")
    repo.add()
    repo.merges()


def test_a_failure_stays_superseded_through_a_record_for_another_scope(repo):
    repo.criterion("tests", "paths: [/src]")
    repo.add("tests", b"no", "--fail")
    repo.criterion("tests", "paths: ['*']")
    repo.add()
    repo.criterion("tests", "paths: [/src] ")
    repo.add()
    repo.merges()


def test_an_untracked_source_is_left_out_only_while_absent_or_unchanged(repo):
    repo.write("out.log", "12 passed\n")
    repo.gk("evidence", "add", "../out.log", "--key", "tests", cwd="src")
    repo.commit()
    repo.merges("--rev", "HEAD")
    repo.write("out.log", "import os\n")
    repo.blocks(naming="out.log")
    (repo.path / "out.log").unlink()
    repo.merges()


def test_restoring_an_approved_source_does_not_undo_its_rejection(repo):
    for text, options in (("yes", ()), ("no", ("--fail",))):
        repo.write("review.md", text)
        repo.gk("evidence", "add", "review.md", "--key", "tests", *options)
    repo.write("review.md", "yes")
    repo.blocks(naming="rejected")


@pytest.mark.parametrize(
    "damage",
    [
        lambda raw: raw.replace(b'"fail"', b'"pass"'),
        lambda raw: raw[:40],
        lambda raw: b"",
        lambda raw: b"[]",
        lambda raw: b"[" * 100_000,
        lambda raw: b"<<<<<<< ours\n" + raw + b"=======\n>>>>>>> theirs\n",
        lambda raw: raw.replace(b'"format": 2', b'"format": 3'),
        lambda raw: raw.replace(b'"scope": []', b'"scope": 7'),
    ],
)
def test_a_damaged_failure_does_not_let_the_pass_before_it_through(repo, damage):
    repo.add()
    repo.add("tests", b"no", "--fail")
    newest = repo.records()[-1]
    newest.write_bytes(damage(newest.read_bytes()))
    assert state(repo) == "corrupt"
    repo.add()
    repo.merges()


def test_a_record_may_be_reformatted_but_not_moved_to_another_key(repo):
    repo.graph("tests, review")
    repo.add()
    [record] = repo.records()
    record.write_bytes(
        b"\xef\xbb\xbf" + json.dumps(json.loads(record.read_bytes()), sort_keys=True).encode() + b"\r\n"
    )
    repo.merges("--key", "tests")
    repo.run("cp", "-r", ".graphkit/evidence/tests", ".graphkit/evidence/review")
    repo.blocks(naming="was made for the key 'tests'")


@pytest.mark.parametrize("damage", [lambda path: path.write_text("0 failed"), os.unlink])
def test_a_damaged_artifact_blocks_until_it_is_recorded_again(repo, damage):
    stored = repo.json("evidence", "add", "docs/guide.md", "--key", "tests")["artifact"]
    damage(repo.path / ".graphkit/evidence" / stored)
    assert state(repo) == "corrupt"
    repo.gk("evidence", "add", "docs/guide.md", "--key", "tests")
    repo.merges()


APP_SHA = sha256("x = 1\n")
CONFLICT = "<<<<<<< ours\na\n=======\nb\n>>>>>>> theirs\n"


@pytest.mark.parametrize(
    ("kind", "content", "expected"),
    [
        ("text", " \r\n\t", "empty"),
        ("text", "\ufeff\r\n", "empty"),
        ("text", " \n".encode("utf-16"), "empty"),
        ("text", CONFLICT.replace("\n", "\r\n"), "corrupt"),
        ("text", f"We resolved:\n```\n{CONFLICT}```\n", "ok"),
        ("json", "{oops}", "corrupt"),
        ("json", '{"a": NaN}', "corrupt"),
        ("json", '\ufeff{"a": 1}\r\n', "ok"),
    ],
)
def test_content_is_checked_attached_or_plain(repo, kind, content, expected):
    repo.graph(extra="")
    repo.criterion("tests", f"kind: {kind}")
    data = repo.write(VIEW, content).read_bytes()
    assert state(repo) == expected
    repo.add(data=data)
    assert state(repo) == expected
    assert (repo.path / VIEW).read_bytes() == data


def test_plain_evidence_is_unknown_and_never_beats_a_record(repo):
    repo.write(VIEW, "12 passed\n")
    repo.blocks(naming="bound to no tree")
    repo.graph(extra="")
    repo.commit()
    repo.clone().merges()
    repo.add("tests", b"no", "--fail")
    repo.blocks(naming="rejected")


def test_the_generated_view_is_ignored_by_git_and_by_the_gate(repo):
    repo.graph(extra="")
    repo.commit()
    repo.add()
    assert f"fingerprint_tree: {repo.git('rev-parse', 'HEAD^{tree}')}" in repo.read(VIEW)
    assert "tests.md" not in repo.git("status", "--porcelain", "-uall")
    repo.records()[0].unlink()
    assert state(repo) == "missing"
    repo.write(VIEW, "by hand\n")
    assert "git ignores" in repo.merges()


def test_a_graphkit_marker_has_its_artifact_checked(repo):
    digest = "2689367b205c16ce32ed4200942b8b8b1e262dfc70d9bc9fbc77c49699a4f1df"
    repo.graph(extra="")
    repo.write(
        VIEW,
        f"---\nkey: tests\nartifact: tests/{digest}.txt\nartifact_sha256: {digest}\nnote: a: b\n---\nText\n",
    )
    repo.write(f".graphkit/evidence/tests/{digest}.txt", "ok")
    assert repo.json("gate")["freshness"] == {"tests": "unknown"}
    repo.write(f".graphkit/evidence/tests/{digest}.txt", "no")
    assert state(repo) == "corrupt"


def test_an_evidence_folder_of_its_own_stays_out_of_the_fingerprint(repo):
    repo.graph(extra="  freshness: strict\noutputs: {evidence_dir: ./docs/proof/}\n")
    repo.add()
    repo.add()
    repo.commit()
    repo.clone().merges()


def test_the_gate_changes_nothing(repo):
    repo.criterion("tests", "command: touch ran")
    repo.write("src/app.py", "x = 2\n")
    before = {path: path.stat().st_mtime_ns for path in repo.path.rglob("*")}
    assert repo.run(GK, "gate").returncode == 1
    assert before == {path: path.stat().st_mtime_ns for path in repo.path.rglob("*")}


@pytest.mark.parametrize(
    ("options", "code", "status"),
    [
        (["--staged", "--rev", "HEAD"], "BAD_USAGE", 2),
        (["--run", "--staged"], "BAD_USAGE", 2),
        (["--allow-policy-change"], "BAD_USAGE", 2),
        (["--rev", "nope"], "BAD_REVISION", 1),
        (["--base", ""], "BAD_REVISION", 1),
        (["--key", "test"], "EVIDENCE_KEY_NOT_DECLARED", 1),
        (["other.yaml"], "GRAPH_FILE_NOT_FOUND", 1),
    ],
)
def test_bad_requests(repo, options, code, status):
    assert repo.json("gate", *options, code=status)["code"] == code


@pytest.mark.parametrize(
    "front", ["command: 'true'\nrun_by: author", "signers: [lead@example.com]", "kind: review"]
)
def test_plain_evidence_is_neither_a_run_nor_a_signature(repo, front):
    repo.graph(extra="")
    repo.criterion("tests", front)
    repo.write(VIEW, "12 passed\n")
    repo.blocks(naming="is a plain file, but this key needs")


def test_a_failure_in_part_of_the_scope_blocks_but_a_pass_there_mends_nothing(repo):
    def record(paths, *options):
        repo.criterion("tests", f"paths: {paths}")
        repo.gk("evidence", "run", "--key", "tests", *options, code=None)
        repo.criterion("tests", "paths: [/src, /docs]")

    record("[/src, /docs]", "true")
    record("[/src]", "false")
    repo.blocks(naming="exited 1")
    record("[/src]", "true")
    repo.blocks()


def test_a_criterion_in_the_wrong_case_is_not_silently_off(repo):
    repo.add()
    repo.write("criteria/Tests.md", "---\ncommand: 'false'\n---\n")
    assert "gk does not read criteria/Tests.md" in repo.gk("gate", code=1)


def test_an_approval_whose_source_has_changed_does_not_outrank_a_later_rejection(repo):
    repo.graph(extra="")
    repo.write("review.md", "yes")
    repo.gk("evidence", "add", "review.md", "--key", "tests")
    repo.write("review.md", "now it is code")
    repo.write("src/app.py", "x = 2\n")
    repo.add("tests", b"no", "--fail")
    repo.write("src/app.py", "x = 1\n")
    repo.blocks(naming="rejected")


def test_a_damaged_newest_record_is_not_passed_over(repo):
    repo.graph(extra="")
    for number in range(2):
        repo.add()
        repo.write("src/app.py", f"y = {number}\n")
    repo.records()[-1].write_text("")
    assert state(repo) == "corrupt"


def test_of_two_records_for_the_same_code_the_stricter_decides(repo):
    repo.graph(extra="")
    repo.gk("evidence", "run", "--key", "tests", "true")
    with repo.records_aside():
        repo.add()
    repo.write("src/app.py", "x = 2\n")
    repo.blocks()


def test_a_record_from_outside_git_is_unknown_inside(folder):
    folder.graph()
    folder.criterion("tests", "paths: [/graph.yaml]")
    folder.add()
    folder.blocks()
    folder.git("init", "-q")
    folder.blocks(naming="unknown")


def test_a_failed_run_cannot_be_edited_into_a_pass(repo):
    repo.gk("evidence", "run", "--key", "tests", "false", code=1)
    [path] = repo.records()
    path.write_bytes(path.read_bytes().replace(b'"fail"', b'"pass"'))
    repo.blocks(naming="was edited")


def test_a_record_must_fit_its_name_and_the_format(repo):
    repo.add()
    [path] = repo.records()
    record = json.loads(path.read_bytes()) | {"outcome": "unsure"}
    path = path.rename(path.with_name(path.name.replace(record["id"], id_of(record))))
    repo.blocks(naming="was edited")
    path.write_text(json.dumps(record | {"id": id_of(record)}))
    repo.blocks(naming="not in the record format")


@pytest.mark.parametrize(
    "text",
    [
        "<<<<<<< ours\n```\n=======\nb\n>>>>>>> theirs\n",
        "---\nkey: tests\nartifact: tests/gone.txt\n---\nText\n",
        "---\nartifact: tests/gone.txt\nartifact_sha256: abc\n---\nText\n",
        f"---\nartifact: ../../src/app.py\nartifact_sha256: {APP_SHA}\n---\n{CONFLICT}",
    ],
)
def test_damaged_plain_evidence_and_markers_block(repo, text):
    repo.graph(extra="")
    repo.write(VIEW, text)
    assert state(repo) == "corrupt"
