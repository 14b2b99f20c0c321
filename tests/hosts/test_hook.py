"""The hook, given each host's messages."""

import json
import sys

import pytest

from tests.hosts.messages import edits, message, refusal
from tests.support import GK

LEDGER = ".graphkit/runs/20270101-000000-demo/trace.jsonl"


def after(repo, tool, fields):
    repo.gk("kit", "hook", stdin=message(repo, tool, fields, "PostToolUse"))


@pytest.fixture
def record(repo):
    repo.add()
    return next(repo.path.glob(".graphkit/evidence/tests/*.json")).relative_to(repo.path).as_posix()


def test_no_host_may_edit_a_record_its_artifact_or_the_ledger(repo, record):
    artifact = next(path for path in (repo.path / record).parent.iterdir() if len(path.stem) == 64)
    (repo.path / "link").symlink_to(".graphkit/runs")
    for path in (record, str(artifact), LEDGER, f"src/../{LEDGER}", "link/.active"):
        for tool, fields in edits(path):
            assert "only gk changes" in refusal(repo, tool, fields), (tool, fields)
    assert refusal(repo, "Write", {"file_path": f"../{record}"}, cwd=str(repo.path / "src"))


def test_records_are_guarded_in_any_evidence_folder(repo):
    repo.graph(extra="outputs: {evidence_dir: proof}\n")
    repo.add()
    assert refusal(repo, "Write", {"file_path": str(next(repo.path.glob("proof/tests/*.json")))})
    assert refusal(repo, "Bash", {"command": "rm -r proof/tests"})


def test_a_node_may_write_its_own_output_and_read_anything(repo, record):
    own = ("tests.md", "briefs.json", "tests/notes.md")
    for path in (
        "src/app.py",
        "runs/a",
        "20270101.json",
        ".graphkit/tmp/a.md",
        *(f".graphkit/evidence/{n}" for n in own),
    ):
        for tool, fields in edits(path):
            assert not refusal(repo, tool, fields), (tool, fields)
    assert not refusal(repo, "Read", {"file_path": record})
    assert not refusal(repo, "Write", {"file_path": "a.md", "content": f"*** Add File: {LEDGER}"})


def test_a_shell_line_is_refused_if_it_plainly_changes_them(repo, record):
    for command in (
        f"echo '{{}}' >> {LEDGER}",
        f"true&&echo x>{record}",
        f"ls\nsed -i s/fail/pass/ {record}",
        "rm .graphkit/evidence/tests/*.json",
        "cd .graphkit && A=1 rm -rf evidence",
        "git rm -r .graphkit",
        f"mv {record} /tmp/",
        f"cp a {LEDGER}",
        f"cat <<EOF | tee -a {LEDGER}\nit's\nEOF",
    ):
        assert refusal(repo, "Shell", {"command": command}), command
    for command in (
        f"cat {record} > .graphkit/tmp/copy 2>&1",
        f"cp {record} .graphkit/tmp/",
        "cp notes.md .graphkit/evidence/",
        f"sed -n 1p {LEDGER} | grep -i ok",
        "git add .graphkit && git commit -m 'rm .graphkit/runs/a'",
        f"cat > a.sh <<'EOF'\nrm {record}\nEOF",
        f"wc -l < {LEDGER}",
        "rm -rf build .graphkit/tmp/*",
        "gk evidence prune",
        "echo 'never closed",
    ):
        assert not refusal(repo, "Bash", {"command": command}), command


def test_cursors_message_names_its_workspace(repo):
    call = {"hook_event_name": "preToolUse", "tool_name": "Write", "tool_input": {"path": "runs/a"}}
    repo.gk("kit", "hook", code=2, stdin=json.dumps(call | {"workspace_roots": [f"{repo.path}/.graphkit"]}))


@pytest.mark.parametrize("text", ["", "{", "[]", "{}", '{"hook_event_name": 1}', "[" * 100_000], ids=len)
def test_a_message_that_makes_no_sense_stops_nothing(text, folder):
    assert folder.gk("kit", "hook", stdin=text) == (0, "{}\n", "")


@pytest.mark.parametrize("evidence_dir", [".graphkit/evidence", "docs/proof"])
def test_evidence_becomes_a_note_and_other_files_do_not(evidence_dir, repo):
    def notes():
        return [note.read_text() for note in repo.path.glob(".graphkit/memory/*.md")]

    repo.graph("tests, review", f"outputs: {{evidence_dir: {evidence_dir}}}\n")
    for name in ("docs/tests.md", f"{evidence_dir}/other.md"):
        after(repo, "Write", {"file_path": str(repo.write(name, "Nothing to keep"))})
    assert notes() == []

    written = repo.write(f"{evidence_dir}/review.md", "The cache races on start")
    for _ in range(2):  # Cursor also runs Claude Code's hooks
        after(repo, "Write", {"file_path": str(written)})
    repo.add("tests", b"The parser drops tabs")
    after(repo, "Bash", {"command": "cd . && gk evidence add log.txt --key=tests"})

    assert len(notes()) == 2
    assert "cache races" in repo.gk("memory", "recall", "cache")
    assert "drops tabs" in repo.gk("memory", "recall", "parser")


@pytest.mark.parametrize("event", ["PreToolUse", "PostToolUse", "SubagentStart"])
def test_with_nothing_to_do_it_imports_no_library(event, repo):
    for tool, fields in (("Write", {"file_path": "README.md"}), ("Bash", {"command": "ls > out"})):
        text = message(repo, tool, fields, event, agent_type="qa-engineer")
        done = repo.run(sys.executable, "-X", "importtime", GK, "kit", "hook", stdin=text)
        imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
        assert (done.returncode, done.stdout) == (0, "{}\n")
        assert "gkgate.hosts.hook.answer" in imported
        assert not imported & {"click", "yaml", "pygit2", "jsonschema_rs", "subprocess"}


def begin(repo, **nodes):
    """Start a run of nodes that share an agent, and return their prompts."""
    nodes = {name: {"agent": "QA Engineer", "objective": "Look"} | node for name, node in nodes.items()}
    repo.write("graph.yaml", json.dumps({"metadata": {"name": "demo"}, "topology": "custom", "nodes": nodes}))
    repo.gk("run", "start")
    return {each["node"]: each["prompt"] for each in repo.json("run", "next")["dispatches"]}


CALLS = {
    "read": ("Read", {"file_path": "src/app.py"}),
    "edit": ("Edit", {"file_path": "src/app.py"}),
    "run": ("Bash", {"command": "pytest -q 2>&1 > .graphkit/tmp/log | grep '>' > $LOG"}),
    "redirect": ("Bash", {"command": "cat a > src/app.py"}),
    "search": ("Bash", {"command": "grep -rn '>' src 2>/dev/null | head; sed -n '1,9p' src/app.py"}),
    "find-exec": ("Bash", {"command": r"find . -exec make {} \;"}),
    "delegate": ("task", {}),
    "mcp": ("mcp__db__query", {}),
}


@pytest.mark.parametrize(
    ("node", "allowed"),
    [
        ({}, " ".join(CALLS)),
        ({"constraints": [{"no_write": True}]}, "read run search find-exec mcp"),
        ({"constraints": {"no_exec": True}}, "read mcp"),
        ({"constraints": {"tools_allowlist": ["Read", "Glob", "Grep"]}}, "read search"),
        ({"tools": ["Edit", "mcp__db__query"]}, "edit mcp"),
    ],
)
def test_a_subagent_is_held_to_its_nodes_limits_while_the_node_is_at_work(node, allowed, repo):
    def passing(**who):
        return [name for name, call in CALLS.items() if not refusal(repo, *call, **who)]

    begin(repo, look=node | {"evidence": ["review"]})

    assert passing(agent_type="qa-engineer") == allowed.split()
    assert passing() == passing(agent_type="code-reviewer") == list(CALLS)
    assert not refusal(repo, "StructuredOutput", {}, agent_type="qa-engineer")
    for own in (".graphkit/tmp/a.md", ".graphkit/evidence/review.md", ".graphkit/evidence/briefs.json"):
        assert not refusal(repo, "Write", {"file_path": own}, agent_type="qa-engineer")

    repo.gk("run", "node", "look", "--status", "ok")
    assert passing(agent_type="qa-engineer") == list(CALLS)


def test_nodes_that_share_an_agent_are_told_apart_by_their_prompts(repo):
    prompts = begin(repo, look={"constraints": {"no_write": True, "max_files": 2}}, build={})

    def edit(prompt):
        return refusal(repo, *CALLS["edit"], agent_type="qa-engineer", agent_prompt=prompt)

    assert "'look'" in edit(prompts["look"])
    assert edit(prompts["build"]) == edit("Something else") == ""
    said = repo.gk("kit", "hook", stdin=message(repo, "", {}, "SubagentStart", agent_type="qa-engineer"))
    assert '"max_files": 2' in json.loads(said.out)["hookSpecificOutput"]["additionalContext"]


def test_limits_hold_in_a_worktree_below_the_project(repo):
    begin(repo, look={"constraints": {"no_write": True}})
    repo.git("worktree", "add", "-b", "gk/look", ".graphkit/tmp/worktrees/look", "HEAD")
    inside = str(repo.path / ".graphkit/tmp/worktrees/look")
    assert refusal(repo, *CALLS["edit"], agent_type="qa-engineer", cwd=inside)


def test_a_reader_may_compare_numbers_and_write_outside_the_project(repo):
    def refused(command):
        return refusal(repo, "Bash", {"command": command}, agent_type="qa-engineer")

    begin(repo, look={"constraints": {"no_write": True}})
    for command in (
        "if [[ $a > 3 ]]; then echo $((8>>2)); fi",
        "(( n > 3 )) && echo many",
        'echo "$(grep -c "a > b" src/app.py)"',
        "pushd /tmp && echo a > out",
        "cd; echo a > out",
        "sed -i -e s/a/b/ -e s/c/d/ /tmp/a",
        "truncate -s 0 /tmp/a; touch -d yesterday /tmp/a",
        "cp -t /tmp src/app.py docs/guide.md",
    ):
        assert not refused(command), command
    for command in (
        "[[ -f a ]] && echo a > out && [[ -f b ]]",
        'echo "$(date "+%s")" > out',
        "pushd /tmp; popd; echo a > out",
        "sed -i -e s/a/b/ src/app.py",
        "cp -t src /tmp/a",
    ):
        assert refused(command), command
