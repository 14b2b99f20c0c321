"""`--base`: a change is held to the base's rules too."""

import pytest

from gkgate.evidence.gate import run_gate

BASE = ("--base", "main")


def branch(repo):
    repo.commit()
    repo.git("switch", "-qc", "topic")
    repo.write("src/pay.py", "z = 1\n")


@pytest.mark.parametrize(
    "weaken",
    [
        lambda repo: repo.graph(""),
        lambda repo: (repo.path / "graph.yaml").unlink(),
        lambda repo: (repo.path / "criteria/tests.md").unlink(),
        lambda repo: repo.criterion("tests", "command: 'true'"),
        lambda repo: repo.criterion("tests", "command: 'true'\nwhen: changed\npaths: [/docs]"),
    ],
)
def test_a_change_cannot_weaken_its_own_rules(repo, weaken):
    repo.criterion("tests", "command: test ! -f src/pay.py")
    branch(repo)
    weaken(repo)
    repo.gk("evidence", "run", "--key", "tests", "true", code=None)
    repo.blocks(*BASE, naming="tests (base's rule)")
    assert "accepted by test@example.com: tests: " in repo.merges(*BASE, "--allow-policy-change", "--run")
    repo.blocks(*BASE, "--run", naming="exited 1")


@pytest.mark.parametrize(
    "weaken",
    [
        lambda repo: repo.graph(extra="  freshness: report\n"),
        lambda repo: repo.graph(extra="  freshness: strict\n  report_keys: [tests]\n"),
        lambda repo: repo.criterion("tests", "paths: [/docs]"),
        lambda repo: repo.graph(extra="  freshness: strict\noutputs: {evidence_dir: src}\n"),
    ],
)
def test_a_change_cannot_loosen_freshness_or_scope(repo, weaken):
    branch(repo)
    weaken(repo)
    repo.add()
    repo.write("src/pay.py", "z = 2\n")
    repo.merges("--no-base")
    repo.blocks(*BASE, naming="base's rule")


def test_run_serves_both_rules_and_shares_an_equal_command(repo):
    repo.graph("tests, lint")
    repo.criterion("tests", "command: echo old >> ../ran")
    repo.criterion("lint", "command: echo lint >> ../ran")
    branch(repo)
    repo.criterion("tests", "command: echo new >> ../ran")
    repo.criterion("lint", "command: echo lint >> ../ran\npaths: [/src]")
    repo.merges(*BASE, "--run")
    assert sorted(repo.read("../ran").split()) == ["lint", "new", "old"]
    repo.commit()
    repo.merges(*BASE, "--rev", "HEAD")


def test_a_wider_record_serves_the_base(repo):
    repo.criterion("tests", "paths: [/src]")
    branch(repo)
    repo.criterion("tests", "paths: [/src, /docs]")
    repo.add()
    repo.merges(*BASE)


def test_a_base_with_no_graph_requires_nothing_and_a_broken_one_blocks(repo):
    repo.git("rm", "-q", "graph.yaml")
    branch(repo)
    repo.graph("")
    repo.merges(*BASE)
    repo.write("graph.yaml", "evidence: [")
    repo.commit()
    repo.graph("")
    assert repo.json("gate", "--base", "HEAD", code=1)["code"] == "BASE_INVALID"
    repo.merges("--base", "HEAD", "--allow-policy-change")


def test_a_fault_in_the_bases_nodes_does_not_stop_the_change_that_mends_it(repo):
    repo.write("graph.yaml", repo.read("graph.yaml").replace("objective", "objectiv"))
    branch(repo)
    repo.graph()
    repo.add()
    repo.merges(*BASE)


@pytest.mark.parametrize(
    "give",
    [
        lambda repo, text: repo.add(data=text),
        lambda repo, text: repo.write(".graphkit/evidence/tests.md", text),
    ],
)
def test_last_weeks_review_does_not_approve_this_weeks_change(repo, give):
    repo.graph(extra="")
    repo.criterion("tests", "paths: [/src]")
    give(repo, b"Approved\n")
    repo.commit()
    repo.write("docs/guide.md", "newer")
    repo.merges(*BASE)
    branch(repo)
    repo.blocks(*BASE, naming="comes from main")
    give(repo, b"Approved, with pay.py\n")
    repo.merges(*BASE)


def test_an_old_approval_does_not_cover_a_return_to_its_tree(repo):
    repo.add()
    repo.commit()
    repo.write("src/fix.py", "a security fix\n")
    repo.commit()
    repo.git("switch", "-qc", "topic")
    repo.git("rm", "-q", "src/fix.py")
    repo.merges("--no-base")
    repo.blocks(*BASE)


def test_a_newer_record_from_the_base_does_not_hide_the_branchs_own(repo):
    repo.graph(extra="  freshness: report\n")
    branch(repo)
    repo.add()
    repo.commit()
    repo.git("switch", "-q", "main")
    repo.write("docs/guide.md", "newer")
    repo.add(data=b"another change\n")
    repo.commit()
    repo.git("switch", "-q", "topic")
    repo.git("merge", "-q", "--no-edit", "main")
    repo.merges(*BASE)


def test_when_changed_goes_by_the_merge_base(repo):
    repo.criterion("tests", "paths: [/src]\nwhen: changed")
    repo.commit()
    repo.git("branch", "topic")
    repo.write("src/app.py", "main moved on\n")
    repo.commit()
    repo.git("switch", "-q", "topic")
    repo.write("docs/guide.md", "newer")
    repo.commit()
    data = repo.json("gate", *BASE)
    assert (data["scorecard"], data["uncovered"]) == ({"tests": "skipped"}, ["docs/guide.md"])
    repo.blocks("--no-base")
    repo.git("merge", "-q", "--no-commit", "main")
    repo.merges(*BASE, "--staged")
    repo.git("rm", "-qf", "src/app.py")
    repo.write("src/other.py", "")
    repo.blocks(*BASE)


def test_when_changed_does_not_excuse_a_typo(repo):
    repo.criterion("tests", "paths: [/scr]\nwhen: changed")
    branch(repo)
    repo.blocks(*BASE, naming="matches no file")


def test_a_key_is_required_unless_it_says_when_changed(repo):
    repo.criterion("tests", "paths: [/docs]")
    branch(repo)
    repo.blocks(*BASE)


def test_a_branch_that_is_behind_the_bases_rules_is_told_so(repo):
    branch(repo)
    repo.add()
    repo.commit()
    repo.git("switch", "-q", "main")
    repo.graph("tests, web")
    repo.criterion("web", "paths: [/web]\nwhen: changed")
    repo.write("web/index.html", "")
    repo.commit()
    assert "alters" not in repo.merges(*BASE, "--rev", "topic")
    repo.graph("tests, web, lint")
    repo.commit()
    repo.blocks(*BASE, "--rev", "topic", naming="fix: merge or rebase onto main")


def move_main(repo, command, **files):
    """Leaves the topic branch behind a main that has gained the key `lint`."""
    repo.criterion("tests", "command: 'true'")
    branch(repo)
    repo.commit()
    repo.git("switch", "-q", "main")
    repo.graph("tests, lint")
    repo.criterion("lint", f"command: {command}")
    for name, text in files.items():
        repo.write(name, text)
    repo.commit()
    repo.git("switch", "-q", "topic")


def test_a_command_that_the_base_has_gained_runs_on_the_merge_result(repo):
    move_main(repo, "sh lint", lint="! grep -r TODO src\n")
    repo.blocks(naming="fix: gk gate --run")
    repo.merges("--run")
    repo.merges("--rev", "topic")
    assert not (repo.path / "lint").exists()
    repo.write("src/new.py", "# TODO\n")
    repo.blocks("--run", naming="`sh lint` exited 1")
    repo.blocks("--allow-policy-change", naming="fix: merge or rebase onto main")


def test_a_branch_that_conflicts_with_the_base_runs_its_new_command_by_itself(repo):
    move_main(repo, "sh lint", **{"lint": "true\n", "src/pay.py": "z = 2\n"})
    repo.blocks("--run", naming="fix: merge or rebase onto main")


def test_a_key_that_the_base_has_dropped_no_longer_holds_a_branch(repo):
    repo.graph("tests, flaky")
    repo.criterion("flaky", "command: 'false'")
    move_main(repo, "'true'")
    assert "flaky" not in repo.merges("--run")
    repo.criterion("flaky", "command: exit 3")
    repo.blocks("--run", naming="exited 3")


def test_a_change_cannot_hide_the_bases_criteria_by_moving_the_root(repo):
    repo.write("ci/gate.yaml", repo.read("graph.yaml"))
    repo.criterion("tests", "command: 'false'")
    branch(repo)
    repo.write("ci/graph.yaml", "evidence: {required_keys: []}")
    repo.gk("evidence", "add", "src/app.py", "--key", "tests", "--graph", "ci/gate.yaml")
    assert repo.json("gate", "ci/gate.yaml", *BASE, code=1)["code"] == "BASE_INVALID"


@pytest.mark.parametrize("front", ["comand: 'false'", "hooks: 1"])
def test_a_fault_in_the_bases_criterion_is_not_overlooked(repo, front):
    repo.criterion("tests", front)
    branch(repo)
    repo.criterion("tests", "kind: text")
    repo.add()
    assert repo.json("gate", *BASE, code=1)["code"] == "BASE_INVALID"


def test_key_selects_among_the_bases_rules_too(repo):
    repo.graph("tests, lint")
    branch(repo)
    repo.graph("tests")
    repo.add()
    repo.merges(*BASE, "--key", "tests")
    repo.blocks(*BASE, "--key", "lint")


def test_a_change_may_bring_the_first_files_that_the_bases_pattern_wants(repo):
    repo.criterion("tests", "paths: [/src, /web]\nwhen: changed")
    repo.commit()
    repo.write("docs/guide.md", "newer")
    repo.blocks(*BASE, naming="'/web' matches no file")
    repo.write("web/index.html", "")
    repo.blocks(*BASE, naming="missing")


def test_a_rejection_that_the_base_holds_still_counts(repo):
    repo.add("tests", b"no", "--fail")
    repo.write("src/fix.py", "")
    repo.commit()
    repo.git("rm", "-q", "src/fix.py")
    with repo.records_aside():
        repo.add()
    repo.blocks(*BASE, naming="rejected")


def test_plain_evidence_stays_inherited_after_the_base_has_replaced_it(repo):
    repo.graph(extra="")
    repo.write(".graphkit/evidence/tests.md", "Approved\n")
    branch(repo)
    repo.commit()
    repo.git("switch", "-q", "main")
    repo.write(".graphkit/evidence/tests.md", "Approved, for another change\n")
    repo.commit()
    repo.blocks(*BASE, "--rev", "topic")


def test_key_keeps_the_changes_own_rule_too(repo):
    branch(repo)
    repo.criterion("tests", "command: 'false'")
    repo.add()
    repo.blocks(*BASE, "--key", "tests")


def test_no_graph_on_either_side_is_an_error(repo):
    assert repo.json("gate", "misspelt.yaml", *BASE, code=1)["code"] == "GRAPH_FILE_NOT_FOUND"


def test_the_library_defaults_to_the_working_tree_and_the_bases_rules(repo):
    repo.add()
    branch(repo)
    assert not run_gate(repo.path).merge
    repo.graph("")
    assert not run_gate(repo.path, base="main").merge
    assert not run_gate(repo.path, find_base=True).merge


def test_a_merge_in_progress_has_no_bearing_on_a_commit(repo):
    repo.criterion("tests", "paths: [/src]\nwhen: changed")
    branch(repo)
    repo.commit()
    repo.git("switch", "-q", "main")
    repo.write("src/pay.py", "z = 1\n")
    repo.commit("the same edit")
    repo.git("switch", "-q", "topic")
    repo.git("merge", "-q", "--no-commit", "--no-ff", "main")
    repo.blocks(*BASE, "--rev", "HEAD")
