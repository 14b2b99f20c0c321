import json

import pytest

from tests.support import GK

ALLOWED = ".graphkit/allowed_signers"


@pytest.fixture
def keys(repo):
    """Public keys by name. `review` needs the lead, who alone is an allowed signer."""
    public = {name: repo.ssh_key(name) for name in ("lead", "other")}
    repo.graph("review", extra="")
    repo.criterion("review", "signers: [lead@example.com]\npaths: [/src]")
    repo.write(ALLOWED, f"\ufefflead@example.com {public['lead']}\r\n")
    repo.commit()
    repo.git("switch", "-qc", "topic")
    repo.write("src/app.py", "x = 2\n")
    return public


def sign(repo, who, *options):
    repo.git("config", "user.signingKey", str(repo.path.parent / f"{who}.pub"))
    return repo.add("review", who.encode(), "--sign", *options)


def test_an_approval_survives_rebase_and_squash_and_lapses_with_the_code(repo, keys):
    sign(repo, "lead")
    repo.commit()
    repo.git("switch", "-q", "main")
    repo.write("docs/guide.md", "newer")
    repo.commit()
    repo.git("rebase", "-q", "main", "topic")
    assert "signed by lead@example.com" in repo.merges("--base", "main")
    repo.git("switch", "-q", "main")
    repo.git("merge", "-q", "--squash", "topic")
    repo.merges("--staged")
    repo.write("src/app.py", "x = 3\n")
    repo.blocks(naming="fix: ask lead@example.com to review it")


def test_only_the_signers_have_a_say(repo, keys):
    assert "this one is unsigned" in repo.add("review")
    repo.blocks(naming="unsigned")
    sign(repo, "other")
    repo.blocks(naming="not signed by them")
    sign(repo, "lead", "--fail")
    sign(repo, "other")
    repo.add("review")
    repo.blocks(naming="rejected by lead@example.com")
    sign(repo, "lead")
    sign(repo, "other", "--fail")
    repo.merges()


def test_a_change_cannot_make_its_author_a_signer(repo, keys):
    repo.write(ALLOWED, f"lead@example.com {keys['other']}\n")
    sign(repo, "other")
    repo.merges("--no-base")
    repo.blocks("--base", "main", naming="not signed")
    repo.merges("--base", "main", "--allow-policy-change")


def test_a_signature_cannot_be_moved_to_another_record(repo, keys):
    sign(repo, "lead")
    repo.write("src/app.py", "x = 3\n")
    repo.add("review")
    signed, bare = repo.records("review")
    signature = json.loads(signed.read_bytes())["signature"]
    bare.write_text(json.dumps(json.loads(bare.read_bytes()) | {"signature": signature}))
    repo.blocks()


def test_a_failed_rerun_blocks_a_signed_command(repo, keys):
    repo.criterion("review", "signers: [lead@example.com]\ncommand: test ! -f ../broken")
    repo.git("config", "user.signingKey", str(repo.path.parent / "lead"))
    repo.blocks("--run", naming="nothing is recorded")
    repo.gk("evidence", "run", "--key", "review", "--sign")
    repo.merges("--rerun")
    repo.write("../broken", "")
    repo.blocks("--rerun", naming="exited 1")


def test_without_a_key_nothing_runs(repo, keys):
    said = repo.gk("evidence", "run", "--key", "review", "--sign", "touch ../ran", code=1)
    assert "user.signingKey is not set" in said
    assert not (repo.path / "../ran").exists()


@pytest.mark.parametrize(
    "amend",
    [
        lambda repo, keys: repo.write(
            ALLOWED, f"lead@example.com {keys['lead']}\nlead@example.com {keys['other']}"
        ),
        lambda repo, keys: repo.criterion("review", "paths: [/src]"),
        lambda repo, keys: repo.write(
            "graph.yaml", repo.read("graph.yaml").replace("keys: [review]", "keys: []")
        ),
    ],
)
@pytest.mark.parametrize("touched", [True, False])
def test_a_change_to_a_signed_rule_needs_its_signers(repo, keys, amend, touched):
    repo.git("switch", "-qf", "main")
    repo.criterion("review", "signers: [lead@example.com]\npaths: [/src]\nwhen: changed")
    repo.commit()
    repo.git("switch", "-qC", "topic")
    repo.write("src/app.py" if touched else "docs/guide.md", "changed")
    sign(repo, "lead")
    repo.merges("--base", "main")
    amend(repo, keys)
    repo.blocks("--base", "main", naming="must approve that")
    sign(repo, "lead", "--fail")
    repo.blocks("--base", "main", naming="rejected")
    sign(repo, "lead")
    assert "this change alters" in repo.merges("--base", "main")


def test_deleting_the_graph_takes_a_maintainer(repo, keys):
    sign(repo, "lead")
    repo.git("rm", "-q", "graph.yaml")
    repo.blocks("--base", "main")
    repo.merges("--base", "main", "--allow-policy-change")


def test_a_base_without_allowed_signers_has_none(repo, keys):
    repo.git("switch", "-qf", "main")
    allowed = repo.read(ALLOWED)
    repo.git("rm", "-q", ALLOWED)
    repo.commit()
    repo.write(ALLOWED, allowed)
    repo.write("src/app.py", "x = 2\n")
    sign(repo, "lead")
    repo.blocks("--base", "main", naming="must approve that")


def test_a_signer_whom_the_base_has_removed_no_longer_counts(repo, keys):
    sign(repo, "lead")
    repo.commit()
    repo.git("switch", "-q", "main")
    repo.write(ALLOWED, f"other@example.com {keys['other']}\n")
    repo.commit()
    repo.blocks("--rev", "topic", "--base", "main")


def test_a_new_signed_key_goes_by_the_bases_signers(repo, keys):
    repo.git("switch", "-qf", "main")
    repo.graph("", extra="")
    repo.commit()
    repo.graph("review", extra="")
    repo.write(ALLOWED, f"lead@example.com {keys['other']}\n")
    sign(repo, "other")
    repo.blocks("--base", "main")


def test_a_signed_run_that_the_base_holds_does_not_approve_a_return_to_its_tree(repo, keys):
    repo.git("config", "user.signingKey", str(repo.path.parent / "lead"))
    repo.gk("evidence", "run", "--key", "review", "--sign", "true")
    repo.write("src/fix.py", "")
    repo.commit()
    repo.git("rm", "-q", "src/fix.py")
    repo.merges()
    repo.blocks("--base", "HEAD")


def test_an_unsigned_record_cannot_lift_a_signed_rejection(repo, keys):
    repo.criterion("review", "signers: [lead@example.com]\npaths: [/src]\nfreshness: report")
    sign(repo, "lead", "--fail")
    repo.write("src/app.py", "x = 3\n")
    repo.gk("evidence", "add", "docs/guide.md", "--key", "review", GIT_AUTHOR_EMAIL="lead@example.com")
    repo.blocks(naming="rejected")


def test_an_unsigned_record_cannot_make_an_old_approval_the_newest(repo, keys):
    repo.criterion("review", "signers: [lead@example.com]\npaths: [/src]\nfreshness: report")
    sign(repo, "lead")
    repo.write("src/app.py", "x = 3\n")
    sign(repo, "lead", "--fail")
    repo.write("src/app.py", "x = 2\n")
    repo.add("review")
    repo.write("src/app.py", "x = 4\n")
    repo.blocks(naming="rejected")


def test_a_rejection_counts_under_whatever_rules_it_was_signed(repo, keys):
    amended = f"lead@example.com {keys['lead']}\nother@example.com {keys['other']}\n"
    repo.write(ALLOWED, amended)
    sign(repo, "lead")
    repo.git("restore", ALLOWED)
    sign(repo, "lead", "--fail")
    repo.write(ALLOWED, amended)
    repo.blocks("--base", "main", naming="rejected")


def test_an_allowed_signer_is_not_thereby_this_keys_signer(repo, keys):
    repo.write(ALLOWED, f"lead@example.com {keys['lead']}\nother@example.com {keys['other']}\n")
    sign(repo, "other")
    repo.blocks("--no-base", naming="not signed by them")
    repo.criterion("review", "paths: [/src]")
    sign(repo, "other")
    assert "signed by other@example.com" in repo.merges("--no-base")


def test_a_key_in_an_agent_signs_and_a_failure_to_sign_records_nothing(repo, keys):
    repo.git("config", "user.signingKey", f"key::{keys['lead']}")
    add = f"{GK} evidence add docs/guide.md --key review --sign"
    assert "signing failed" in repo.run("sh", "-c", add).stderr
    assert repo.records("review") == []
    assert repo.run("ssh-agent", "sh", "-c", f"ssh-add -q ../lead && {add}").returncode == 0
    repo.merges()
