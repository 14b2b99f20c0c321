"""Reviews speak for a diff, authors do not review themselves, and rejections stand."""

import json
import os
import pty
import subprocess

import pytest

from gkgate.evidence.change import Acceptance, change_against
from gkgate.evidence.gate import open_gate, run_gate
from gkgate.evidence.policy import load_policy
from gkgate.evidence.record import digest, id_of, name_of, serialise
from gkgate.evidence.recorder import Origin, attach, keep_code
from gkgate.evidence.terms import Terms
from gkgate.git.snapshot import at_worktree
from tests.support import GK

LINES = "".join(f"line {number}\n" for number in range(30))


def as_person(name):
    return {"GIT_AUTHOR_EMAIL": f"{name}@example.com", "GIT_AUTHOR_NAME": name}


def answer(repo, name, *options, code=0):
    repo.git("config", "user.signingKey", str(repo.path.parent / name))
    return repo.gk("approve", *options, code=code, **as_person(name))


@pytest.fixture(params=["signed", "unsigned"])
def change(request, repo):
    """`topic` edits the top of src/app.py. `first`, `second` and its author, `test`, may review."""
    names = ("first", "second", "test")
    repo.graph("review", extra="")
    if request.param == "signed":
        repo.write(
            ".graphkit/allowed_signers",
            "".join(f"{name}@example.com {repo.ssh_key(name)}\n" for name in names),
        )
        front = f"signers: [{', '.join(f'{name}@example.com' for name in names)}]"
    else:
        front = "kind: review"
    repo.criterion("review", f"{front}\npaths: ['!*.md']")
    repo.write("src/app.py", LINES)
    repo.commit()
    repo.git("switch", "-qc", "topic")
    repo.write("src/app.py", LINES.replace("line 1\n", "mine\n"))
    repo.commit()
    return repo


def on_main(repo, path, text):
    repo.git("switch", "-q", "main")
    repo.write(path, text)
    repo.commit(**as_person("second"))
    repo.git("switch", "-q", "topic")


def test_one_command_shows_signs_and_commits_and_then_shows_only_the_news(change):
    change.write("staged.md", "not part of it")
    change.git("add", "staged.md")
    assert "1 file changed against main\n" in answer(change, "first").out
    assert change.git("status", "--porcelain") == "A  staged.md"
    assert "first@example.com" in change.merges("--rev", "HEAD")
    change.write("src/more.py", "more\n")
    change.commit()
    change.blocks(naming="changed since it was approved")
    said = answer(change, "first").out
    assert ("since you approved" in said, "+more" in said, "+mine" in said) == (True, True, False)
    change.merges()


@pytest.mark.parametrize("how", [("rebase", "main"), ("merge", "--no-edit", "main")])
def test_an_approval_holds_while_the_diff_is_the_same(change, how):
    answer(change, "second")
    on_main(change, "src/app.py", LINES.replace("line 25\n", "theirs\nand more\n"))
    change.git(*how)
    change.merges()
    change.git("reset", "-q", "--soft", "main")
    change.commit("squashed")
    change.merges()
    change.write("src/app.py", change.read("src/app.py").replace("mine", "mine "))
    change.blocks(naming="changed since: src/app.py")


def test_the_same_edit_in_another_place_is_another_diff(change):
    block = "a\nb\nc\ncheck\nd\ne\nf\n"
    on_main(change, "src/twice.py", block * 2)
    change.git("rebase", "-q", "main")
    change.write("src/twice.py", block.replace("check\n", "") + block)
    change.commit()
    answer(change, "first")
    change.write("src/twice.py", block + block.replace("check\n", ""))
    change.blocks()


def test_an_approval_of_the_top_of_a_stack_does_not_cover_what_is_under_it(change):
    change.git("switch", "-qc", "upper")
    change.write("src/upper.py", "")
    change.commit()
    answer(change, "first", "--base", "topic")
    change.merges("--base", "topic")
    change.blocks("--base", "main")


def test_no_exclusion_takes_the_rules_out_of_a_review(change):
    answer(change, "first")
    change.write("README.md", "fine")
    change.merges()
    change.write("criteria/review.md", change.read("criteria/review.md") + "Or not.\n")
    change.blocks(naming="criteria/review.md")


def test_an_author_or_co_author_does_not_count_unless_the_criterion_allows_it(change):
    assert "SELF_REVIEW" in answer(change, "test", code=1)
    is_signed = "signers" in change.read("criteria/review.md")
    change.add("review", b"LGTM", *["--sign"] * is_signed)
    change.blocks(naming="reviewed by its author")
    change.git("commit", "--amend", "-qm", "work\n\nCo-authored-by: First <First@example.com>")
    assert "SELF_REVIEW" in answer(change, "first", code=1)
    on_main(
        change,
        "criteria/review.md",
        change.read("criteria/review.md").replace("paths", "allow_self_review: true\npaths"),
    )
    change.git("rebase", "-q", "main")
    answer(change, "test")
    change.merges()


def test_a_rejection_stands_until_its_maker_answers_it(change):
    answer(change, "first", "--reject", "Drops data.")
    answer(change, "second")
    change.blocks(naming="rejected by first@example.com: Drops data.")
    on_main(change, "src/other.py", "")
    change.git("merge", "--no-edit", "main")
    change.write("src/app.py", "mended")
    change.commit()
    answer(change, "second")
    said = change.blocks(naming="rejected by first")
    assert not any(word in said for word in ("gk approve", "--allow", "evidence add"))
    assert "accepted by test@example.com: review: overruling" in change.merges("--allow-policy-change")
    answer(change, "first", "--withdraw")
    assert "an earlier rejection by first@example.com was answered" in change.merges()


def test_a_withdrawal_is_no_approval(change):
    answer(change, "first", "--reject", "No.")
    answer(change, "first", "--withdraw")
    change.blocks(naming="not reviewed")


def test_a_fast_clock_lifts_no_rejection(change):
    change.git("branch", "parallel")
    answer(change, "first")
    [record] = change.records("review")
    change.git("mv", record, record.with_name("2099" + record.name[4:]))
    change.commit()
    change.git("switch", "-q", "parallel")
    answer(change, "first", "--reject", "On second thought, no.")
    change.git("merge", "--no-edit", "topic")
    change.blocks(naming="On second thought")


def test_a_rejection_that_was_overruled_and_merged_blocks_no_later_change(change):
    answer(change, "first", "--reject", "No.")
    change.git("branch", "-f", "main")
    change.write("src/next.py", "")
    change.commit()
    answer(change, "second")
    change.merges()


def by_agent(repo, run, passed, node="review", **origin):
    rule = load_policy(at_worktree(repo.path), "audit.yaml").rule("audit")
    with open(repo.write("../reply", "findings"), "rb") as reply:
        attach(repo.path, rule, reply, Origin(run, node, agent="code-reviewer", **origin), passed)


@pytest.fixture
def audited(repo):
    """graph.yaml requires nothing. Another graph declares `audit`."""
    repo.graph("", extra="")
    repo.write("audit.yaml", "evidence: {required_keys: [audit]}")
    repo.commit()
    repo.git("switch", "-qc", "topic")
    repo.write("src/app.py", "x = 2\n")
    return repo


def test_an_agents_rejection_blocks_whatever_graph_it_is_of_until_that_role_sees_new_code(audited):
    by_agent(audited, "one", passed=False)
    audited.blocks(naming="rejected by code-reviewer at node review of run one")
    assert run_gate(audited.path, find_base=True).keys[0].waits_for == ""
    by_agent(audited, "two", passed=True)
    audited.blocks()
    audited.write("src/app.py", "x = 3\n")
    by_agent(audited, "three", passed=True, node="build")
    audited.add("audit", b"fine", "--graph", "audit.yaml")
    audited.blocks()
    by_agent(audited, "four", passed=True)
    audited.merges()


def test_evidence_is_bound_to_the_code_that_its_maker_was_given(audited):
    given = keep_code(audited.path)
    audited.write("src/app.py", "edited meanwhile")
    by_agent(audited, "one", passed=True, code=given)
    audited.blocks("audit.yaml", naming="changed since: src/app.py")
    audited.write("src/app.py", "x = 2\n")
    audited.merges("audit.yaml")


@pytest.mark.parametrize("change", ["signed"], indirect=True)
def test_a_passphrase_is_asked_for_in_the_terminal_though_a_display_is_set(change):
    key = change.path.parent / "first"
    change.run("ssh-keygen", "-q", "-p", "-N", "open-sesame", "-f", key)
    change.git("config", "user.signingKey", str(key))
    ours, theirs = pty.openpty()
    # The first terminal that it opens is its own.
    script = f"exec 3<>{os.ttyname(theirs)}; echo | {GK} approve 2>&1"
    environment = os.environ | {"DISPLAY": ":0", "SSH_ASKPASS": "false"}
    with subprocess.Popen(
        ["bash", "-c", script], cwd=change.path, env=environment, start_new_session=True, stdout=theirs
    ) as gk:
        seen = b""
        while b"passphrase" not in seen:
            assert b"error" not in seen, seen
            seen += os.read(ours, 4096)
        os.write(ours, b"open-sesame\n")
        assert gk.wait(30) == 0
    change.merges()


@pytest.mark.parametrize("change", ["signed"], indirect=True)
def test_somebody_elses_key_is_refused_before_anything_is_recorded(change):
    change.ssh_key("stranger")
    assert "NOT_A_SIGNER" in answer(change, "stranger", code=1)
    assert change.records("review") == []


def test_an_approval_does_not_cover_a_merge_that_drops_what_the_base_did(change):
    answer(change, "first")
    on_main(change, "src/app.py", LINES.replace("line 25\n", "a security fix\n"))
    change.git("merge", "-q", "-s", "ours", "--no-edit", "main")
    change.blocks(naming="changed since: src/app.py")


def test_an_approval_against_an_older_commit_of_the_base_holds(change):
    older = change.git("rev-parse", "main")
    on_main(change, "src/other.py", "")
    change.git("rebase", "-q", "main")
    answer(change, "first", "--base", older)
    change.merges()


def test_a_reviewer_whose_copy_of_the_base_is_old_is_no_author(change):
    change.git("switch", "-q", "main")
    clone = change.clone()
    on_main(change, "src/other.py", "")
    change.git("rebase", "-q", "main")
    clone.git("fetch", "-q", "origin", "topic")
    clone.git("switch", "-q", "topic")
    assert "1 file changed" in answer(clone, "second")
    clone.merges()


def test_an_approval_on_a_long_lived_branch_is_for_its_whole_tree(change):
    change.git("branch", "-m", "develop")
    clone = change.clone()
    answer(clone, "first")
    clone.merges("--base", "origin/main")


def test_withdrawing_a_rejection_does_not_bring_back_the_approval_before_it(change):
    answer(change, "first")
    answer(change, "first", "--reject", "I was wrong")
    answer(change, "first", "--withdraw")
    change.blocks(naming="has since rejected it")
    answer(change, "first")
    change.merges()


def test_evidence_that_an_agent_adds_in_a_persons_name_does_not_end_their_rejection(change):
    answer(change, "first", "--reject", "no")
    change.write("../notes.txt", "all done")
    change.gk("evidence", "add", "../notes.txt", "--key", "review", code=None, **as_person("first"))
    change.blocks(naming="rejected by first@example.com")


def test_a_reviewer_sees_text_that_the_change_calls_binary(change):
    change.write(".gitattributes", "*.py -diff\n")
    (change.path / "logo.png").write_bytes(b"\x89PNG\0pixels")
    change.commit()
    said = answer(change, "first").out
    assert ("+mine" in said, "logo.png" in said, "pixels" in said) == (True, True, False)


def test_an_approval_that_merged_over_a_moved_base_leaves_the_default_branch_open(change):
    answer(change, "first")
    on_main(change, "src/other.py", "other\n")
    change.git("switch", "-q", "main")
    change.git("merge", "-q", "--no-edit", "topic")
    change.git("update-ref", "refs/remotes/origin/main", "HEAD")
    change.merges()
    change.write("src/other.py", "edited on main\n")
    change.blocks()


only_signed = pytest.mark.parametrize("change", ["signed"], indirect=True)
only_unsigned = pytest.mark.parametrize("change", ["unsigned"], indirect=True)


@only_unsigned
@pytest.mark.parametrize("how", ["revert", "delete", "edit"])
def test_a_rejection_is_not_ended_by_getting_rid_of_its_record(change, how):
    answer(change, "first", "--reject", "Drops data.")
    [record] = change.records("review")
    if how == "revert":
        change.git("revert", "--no-edit", "HEAD")
    elif how == "delete":
        record.unlink()
    else:
        record.write_text(record.read_text().replace('"fail"', '"pass"'))
    change.blocks(naming="Drops data.")
    change.commit()
    answer(change, "second")
    change.blocks("--rev", "HEAD", naming="rejected by first@example.com")
    answer(change, "first")
    change.merges()


@only_unsigned
def test_an_approval_whose_record_was_deleted_is_gone(change):
    answer(change, "first")
    change.git("revert", "--no-edit", "HEAD")
    change.blocks(naming="not reviewed")


@only_signed
@pytest.mark.parametrize("answered_with", ["first", "new"])
def test_a_rejection_and_its_answer_outlive_the_signers_key(change, answered_with):
    answer(change, "first", "--reject", "Drops data.")
    answer(change, "second")
    if answered_with == "first":
        answer(change, "first", "--withdraw")
    signers = change.read(".graphkit/allowed_signers").partition("\n")[2]
    on_main(change, ".graphkit/allowed_signers", f"first@example.com {change.ssh_key('new')}\n{signers}")
    change.git("merge", "--no-edit", "main")
    if answered_with == "new":
        change.git("config", "user.signingKey", str(change.path.parent / "test"))
        change.gk("evidence", "add", "-", "--key", "review", "--sign", stdin="ok", **as_person("first"))
        change.blocks(naming="rejected by first@example.com")
        change.git("config", "user.signingKey", str(change.path.parent / "new"))
        change.gk("approve", **as_person("first"))
    change.merges()


@only_unsigned
def test_an_author_is_known_under_each_of_their_addresses(change):
    aliases = [f"Test <real@example.com> <{name}@example.com>\n" for name in ("test", "first")]
    on_main(change, ".mailmap", "".join(aliases) + "# <real@example.com> <second@example.com>\n")
    change.git("rebase", "-q", "main")
    change.write(".mailmap", "")
    change.commit("Squashed\n\n* One\n\nCo-authored-by: Third <third@example.com>\n\n* Two")
    for name in ("first", "real", "third"):
        assert "SELF_REVIEW" in answer(change, name, code=1)
    answer(change, "second")
    change.merges()


@only_unsigned
def test_the_case_of_an_address_does_not_matter(change):
    answer(change, "first")
    answer(change, "FIRST", "--reject", "No.")
    answer(change, "First", "--withdraw")
    change.blocks(naming="has since rejected it")


@only_unsigned
@pytest.mark.parametrize("new_path", ["lib/app.py", "src/main.py"])
def test_an_approval_of_a_move_holds_while_the_file_keeps_what_the_base_did(change, new_path):
    approved = change.read("src/app.py")
    change.write(new_path, approved)
    change.git("rm", "-q", "src/app.py")
    change.commit()
    answer(change, "first")
    on_main(change, "src/app.py", LINES.replace("line 25\n", "a security fix\n"))
    change.git("merge", "--no-edit", "main")
    change.merges()
    change.write(new_path, approved)
    change.blocks(naming=f"changed since: {new_path}")


@only_unsigned
def test_a_reviewer_is_shown_all_that_no_earlier_approval_showed_them(change):
    change.git("switch", "-qc", "upper")
    change.write("src/upper.py", "")
    change.commit()
    answer(change, "first", "--base", "topic")
    assert "+mine" in answer(change, "first")
    change.gk("evidence", "add", "-", "--key", "review", stdin="an agent's", **as_person("second"))
    change.commit()
    assert "+mine" in answer(change, "second")


@only_unsigned
def test_an_answer_that_would_do_nothing_is_refused(change):
    answer(change, "first")
    answer(change, "second", "--reject", "No.")
    assert "use --reject" in answer(change, "first", "--withdraw", code=1)
    assert "does not know who you are" in change.gk("approve", code=1, GIT_AUTHOR_EMAIL="")
    assert len(change.records("review")) == 2


def verdict_once_merged(repo, before):
    """As the action judges a push to the default branch."""
    snapshot = at_worktree(repo.path)
    landed = change_against(snapshot, before)._replace(acceptance=Acceptance("the merge"))
    return open_gate(snapshot, "graph.yaml", Terms(landed, merged=True)).verdict()


@only_signed
def test_a_new_key_is_shown_to_the_signer_and_leaves_the_default_branch_open(change):
    signers = change.read(".graphkit/allowed_signers").partition("\n")[2]
    change.write(".graphkit/allowed_signers", f"first@example.com {change.ssh_key('new')}\n{signers}")
    change.commit()
    assert "+first@example.com ssh-ed25519" in answer(change, "first")
    change.merges()
    approved = change.git("rev-parse", "HEAD")
    change.git("branch", "-f", "main")
    change.git("update-ref", "refs/remotes/origin/main", "HEAD")
    change.merges()
    change.write("README.md", "nothing to review")
    change.commit()
    change.merges()
    change.write("src/next.py", "")
    change.blocks()
    change.git("switch", "-qf", "--detach", approved)
    assert verdict_once_merged(change, "HEAD~3").merge


@only_signed
def test_a_key_that_only_a_branch_ever_listed_approves_nothing(change):
    change.git("reset", "-q", "--hard", "main")
    signers = change.read(".graphkit/allowed_signers")
    change.write(".graphkit/allowed_signers", f"{signers}first@example.com {change.ssh_key('new')}\n")
    change.commit()
    change.git("revert", "--no-edit", "HEAD")
    change.git("config", "user.signingKey", str(change.path.parent / "new"))
    change.gk("approve", "--base", "HEAD^", **as_person("first"))
    change.blocks(naming="not signed")


@only_signed
def test_only_a_signature_speaks_in_a_signers_name(change):
    answer(change, "second")
    change.gk("evidence", "add", "-", "--key", "review", "--fail", stdin="no", **as_person("first"))
    change.merges()
    answer(change, "first", "--reject", "No.")
    answer(change, "first", "--withdraw")
    rewrite(change.records("review")[-1], note="under the signature of another record")
    change.git("add", "-A")
    change.git("commit", "-q", "--amend", "--no-edit")
    change.blocks(naming="rejected by first")


def rewrite(path, without=(), **fields):
    record = {name: value for name, value in json.loads(path.read_bytes()).items() if name not in without}
    record |= fields
    record["id"] = id_of(record)
    path.unlink()
    path.with_name(name_of(record, path.name.partition("-")[0]).file).write_bytes(serialise(record))


def test_neither_a_command_nor_a_damaged_record_answers_a_rejection(repo):
    repo.add("tests", b"no", "--fail")
    repo.write("src/app.py", "x = 2\n")
    repo.add()
    repo.records()[-1].write_text("{")
    repo.write("src/app.py", "x = 3\n")
    repo.gk("evidence", "run", "--key", "tests", "true")
    repo.blocks(naming="rejected by test@example.com")


@pytest.mark.parametrize(
    ("formats", "code", "is_answered"),
    [((1, 1), 2, True), ((1, 1), 1, False), ((2, 1), 2, False), ((1, 2), 2, False)],
)
def test_what_answers_a_rejection_without_naming_it(repo, formats, code, is_answered):
    """A record of format 1 names only those of its own code, and no maker."""
    repo.add("tests", b"no", "--fail")
    repo.write("src/app.py", f"x = {code}\n")
    repo.add()
    nothing = {"digest": digest(()), "failures": 0}
    for path, version in zip(repo.records(), formats, strict=True):
        rewrite(path, without=["by"], format=version, supersedes=[], earlier=nothing)
    repo.gk("gate", code=0 if is_answered else 1)


def test_an_agent_may_change_its_mind_within_one_run(audited):
    by_agent(audited, "one", passed=False)
    by_agent(audited, "one", passed=True)
    audited.merges()


@only_signed
def test_a_key_that_was_replaced_approves_nothing_more(change):
    before = change.git("rev-parse", "main")
    answer(change, "first")
    change.git("branch", "-f", "main")
    signers = change.read(".graphkit/allowed_signers").partition("\n")[2]
    on_main(change, ".graphkit/allowed_signers", signers)
    change.git("merge", "-q", "main")
    change.write("README.md", "nothing to review")
    change.commit()
    change.blocks(naming="not signed")
    change.ssh_key("stranger")
    change.git("config", "user.signingKey", str(change.path.parent / "stranger"))
    change.add("review", b"LGTM", "--sign")
    change.blocks(naming="not signed")
    change.git("clean", "-qf")
    change.write("src/next.py", "")
    change.commit()
    answer(change, "first", "--base", before)
    change.blocks(naming="not signed")


@only_unsigned
@pytest.mark.parametrize("field", ["base", "head"])
def test_an_approval_of_another_diff_needs_proof_that_it_saw_more(change, field):
    older = change.git("rev-parse", "main")
    on_main(change, "src/other.py", "")
    change.git("rebase", "-q", "main")
    answer(change, "first", "--base", older)
    rewrite(change.records("review")[0], **{field: "1" * 40})
    change.blocks(naming="changed since: src/other.py")


@only_unsigned
def test_a_reviewers_own_report_is_no_part_of_the_diff_until_it_is_edited(change):
    change.gk("evidence", "add", change.write("report.txt", "Fine."), "--key", "review", **as_person("first"))
    change.commit()
    change.merges()
    change.write("report.txt", "import os")
    change.blocks(naming="changed since: report.txt")


@only_unsigned
def test_a_review_does_not_count_if_its_maker_may_be_an_author(change):
    change.gk("evidence", "add", "-", "--key", "review", stdin="LGTM", **as_person("first"))
    rewrite(change.records("review")[0], without=["by"])
    change.blocks(naming="somebody whom the record does not name")
    change.git("clean", "-qf")
    change.git("reset", "-q", "main")
    change.add("review", b"LGTM")
    change.blocks(naming="reviewed by its author")  # of edits that are not committed yet


@only_unsigned
def test_an_author_supplies_no_first_review_with_a_change_outside_its_paths(change):
    change.git("reset", "-q", "--hard", "main")
    change.write("README.md", "words")
    change.add("review", b"LGTM")
    change.commit()
    change.blocks(naming="reviewed by its author")
    change.git("branch", "-f", "main")
    change.write("README.md", "more words")
    change.merges()


def test_a_rejection_blocks_a_change_that_has_no_code_and_one_that_returns_to_its_code(repo):
    repo.graph(extra="  freshness: report\n")
    repo.commit()
    repo.git("switch", "-qc", "topic")
    repo.add("tests", b"no", "--fail")
    repo.commit()
    assert repo.json("gate", code=1)["details"]["base"] == "main"
    repo.write("src/app.py", "x = 2\n")
    repo.commit()
    repo.git("branch", "-f", "main")
    repo.write("src/app.py", "x = 1\n")
    repo.gk("evidence", "add", "-", "--key", "tests", stdin="ok", **as_person("first"))
    repo.blocks(naming="rejected by test@example.com")


def test_only_a_review_may_be_stale_where_a_change_leaves_its_paths_alone(repo):
    repo.criterion("tests", "paths: [src]")
    repo.add()
    repo.write("src/app.py", "x = 2\n")
    repo.commit()
    repo.git("switch", "-qc", "topic")
    repo.write("docs/guide.md", "more")
    repo.blocks(naming="changed since: src/app.py")


def test_neither_a_file_nor_another_command_stands_in_for_an_authors_run(repo):
    repo.criterion("tests", "command: 'false'\nrun_by: author")
    repo.add()
    repo.blocks(naming="a file was attached")
    repo.gk("evidence", "run", "--key", "tests", "true")
    repo.blocks(naming="`true` was run")


@pytest.mark.parametrize("how", ["run", "review"])
def test_outside_git_no_run_or_review_is_known_to_be_fresh(folder, how):
    folder.graph(extra="")
    if how == "run":
        folder.gk("evidence", "run", "--key", "tests", "true")
    else:
        folder.criterion("tests", "kind: review")
        folder.add()
    folder.blocks(naming="freshness is unknown")


@pytest.mark.parametrize("also_edited", ["docs/guide.md", "setup.cfg"])
def test_a_run_of_format_1_counts_while_the_change_keeps_to_its_paths(repo, also_edited):
    """Format 1 did not hold the files above the paths."""
    repo.criterion("tests", "paths: [src]")
    repo.write("src/app.py", "x = 2\n")
    repo.gk("evidence", "run", "--key", "tests", "true")
    rewrite(repo.records()[0], format=1)
    repo.criterion("tests", "paths: [src]\ncommand: 'true'\nrun_by: author\nharness: []")
    repo.git("add", "criteria")
    repo.git("commit", "-qm", "rules")
    repo.git("switch", "-qc", "topic")
    repo.write(also_edited, "")
    repo.gk("gate", code=int(also_edited == "setup.cfg"))


@only_unsigned
@pytest.mark.parametrize("behind", ["a merge", "many commits"])
def test_a_deleted_rejection_is_found_wherever_it_lies_in_the_change(change, behind, monkeypatch):
    change.git("branch", "clean")
    answer(change, "first", "--reject", "Drops data.")
    change.git("revert", "--no-edit", "HEAD")
    if behind == "a merge":
        change.git("switch", "-q", "clean")
        change.git("merge", "-q", "--no-ff", "--no-edit", "topic")
    else:
        monkeypatch.setattr("gkgate.evidence.change._MAX_WALKED", 1)
    change.blocks(naming="Drops data.")


@only_signed
def test_of_several_reviews_a_signer_gives_their_own(change):
    change.graph("review, design, security", extra="")
    change.criterion("design", "kind: review")
    change.criterion("security", "signers: [second@example.com]")
    change.commit()
    assert "recorded review: an approval" in answer(change, "first")
    assert "several reviews: review, security" in answer(change, "second", code=1)
    assert "recorded design: an approval" in answer(change, "second", "--key", "design")


@only_unsigned
def test_the_news_is_since_the_last_approval_of_the_same_paths(change):
    change.write("README.md", "out of scope at first\n")
    change.commit()
    answer(change, "first")
    change.write("src/app.py", change.read("src/app.py").replace("line 25\n", "later\n"))
    change.commit()
    answer(change, "first", "--reject", "No.")
    said = answer(change, "first").out
    assert ("+later" in said, "+mine" in said) == (True, False)
    change.criterion("review", "kind: review")
    change.commit()
    assert "+out of scope at first" in answer(change, "first")


@only_unsigned
def test_an_answer_that_git_ignores_is_not_said_to_be_committed(change):
    change.write(".git/info/exclude", "*.json\n")
    assert "EVIDENCE_UNTRACKABLE" in answer(change, "first", "--reject", "No.", code=1)


def test_of_two_runs_that_knew_nothing_of_each_other_the_failure_decides(repo):
    repo.gk("evidence", "run", "--key", "tests", "false", code=1)
    with repo.records_aside():
        repo.gk("evidence", "run", "--key", "tests", "true")
    repo.blocks(naming="`false` exited 1")


def test_a_record_of_format_1_must_still_cover_the_paths(repo):
    repo.criterion("tests", "paths: [src]")
    repo.add()
    rewrite(repo.records()[0], format=1)
    repo.criterion("tests", "paths: [src, docs]")
    repo.blocks(naming="recorded for fewer files")


@only_unsigned
def test_a_rejection_that_is_pushed_to_the_default_branch_is_listed_as_overruled(change):
    answer(change, "second")
    answer(change, "first", "--reject", "No.")
    [question] = verdict_once_merged(change, "main").keys[0].questions
    assert question.accepted_by == "the merge"
