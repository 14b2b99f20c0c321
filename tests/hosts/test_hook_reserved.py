"""The hook refuses what only a person may do, and nothing that merely names it."""

import json
import random
import shlex
import time

import pytest

from gkgate.hosts.hook.reserved import reserved_acts
from gkgate.hosts.hook.shell_line import commands
from gkgate.hosts.hook.tool_call import read_call
from tests.hosts.messages import edits, message, refusal

RESERVED = r"""
git push --no-verify
git push origin HEAD --no-verif
git commit -nm wip
git commit -am wip -n
git commit -m 'a b' --no-veri
git -C sub -c a.b=c merge --no-verify topic
git rebase --no-verify main
git send-pack origin HEAD
git -c core.hooksPath= push
/usr/bin/git push "--no-verify"
HUSKY=0 git commit -m a
env -u A LEFTHOOK=0 git push
SKIP=gk-gate git push
SKIP_SIMPLE_GIT_HOOKS=1 git push
export HUSKY=0
export SKIP=gk-validate && git commit -m a
HUSKY=0 sh -c 'git push'
GIT_CONFIG_COUNT=1 GIT_CONFIG_KEY_0=core.hooksPath GIT_CONFIG_VALUE_0=none git push
F=--no-verify; git push $F
git -c core.hooksPath=/dev/null push
git -c core.hookspath=none commit -m a
git --config-env=core.hooksPath=HOME push
git -c hook.gk-pre-push.enabled=false push
git -c 'alias.p=push --no-verify' p
git config alias.ci '!git commit -n'
git config core.hooksPath none
git config --global --unset gk.graph
git config unset gk.program
git config set hook.gk-pre-push.enabled false
git config --remove-section hook.gk-pre-push
gk hooks uninstall
gk kit uninstall --target claude
pre-commit uninstall
npx lefthook uninstall
gk gate --base main --allow-policy-change
gk approve
gk approve review --note fine
gk run approve --answer yes
gk run approve --reject
gk evidence add a.md --key review --sign
gk evidence add --safe a.png --key shots
gk evidence run --sign --key tests
gk evidence run --key tests -- gk gate --allow-policy-change
gk evidence run --key tests 'git push --no-verify'
uv run --with gkgate gk approve
uvx gkgate approve
uvx gkgate@latest approve
script -qc 'gk approve' /dev/null
script -q /dev/null gk approve
gh pr create -lgk-policy-change
gh pr merge --admin=true
python3 -m gkgate approve
.venv/bin/gk approve
echo 'gk approve' | sh
echo "$(gk approve)"
echo "`gk approve`"
gh pr edit 3 --add-label gk-policy-change
gh -R a/b pr edit 3 --add-label=bug,gk-policy-change
gh pr create --fill -l gk-policy-change
gh issue edit 3 --add-label "bug, GK-policy-change"
gh label edit bug --name gk-policy-change
gh pr review 3 --approve
gh pr review -a -b fine
gh pr merge 3 --admin
gh api repos/a/b/issues/3/labels -f 'labels[]=gk-policy-change'
echo '{"event": "APPROVE"}' | gh api repos/a/b/pulls/3/reviews --input -
gh api graphql -f query='mutation { addPullRequestReview(input: {event: APPROVE}) { clientMutationId } }'
curl -d '{"labels": ["gk-policy-change"]}' https://api.github.example/repos/a/b/issues/3/labels
""".strip().splitlines()

HONEST = r"""
git commit -m 'Refuse git push --no-verify'
git commit -m --no-verify
git commit -am -n
git commit -mnote
git commit -uno -m a
git commit -m 'Explain `gk approve` and $(gk approve)'
git commit -m "Explain \`gk approve\`"
git commit -m a -- -n
git push -n
git merge -n topic
git merge --no-verify-signatures topic
git commit --no-verify-not --verify
git log -n 3 --grep=--no-verify
git grep -n -e --no-verify
grep -rn 'gk approve\|--allow-policy-change' docs
rg -- --no-verify
echo git push --no-verify
HUSKY=0 npm ci && git commit -m a
export HUSKY=0; npm ci
SKIP=slow pytest
SKIP= git commit -m a
HUSKY=1 git push
git config core.hooksPath
git config --get-all gk.graph
git config --get-regexp gk. a
git config get core.hooksPath
git config user.name gk
git config alias.st status
git -C gk status
gk gate --run
gk hooks install
gk kit uninstall --dry-run
gk approve --help
gk run approve -h
gk run node a --status ok --notes --safe
gk evidence add a.md --key review --note '--sign is for the user'
gk evidence run --key release -- cosign --sign --safe
gk memory add 'gk approve is for people'
gk run node approve --status ok
uv run pytest -k approve
gh pr list --label gk-policy-change
gh pr edit 3 --remove-label gk-policy-change
gh pr create --title 'gh pr review --approve' --body '--label gk-policy-change' --label bug
gh pr review 3 --comment -b --approve
gh pr merge 3 --auto
gh api repos/a/b/issues/3/labels --jq '.[] | select(.name == "gk-policy-change")'
gh api repos/a/b/issues/3/comments -f body='the labels need gk-policy-change'
gh api repos/a/b/pulls/3/reviews -f event=COMMENT -f body='I cannot APPROVE'
""".strip().splitlines()


def acts(line):
    call = read_call({"hook_event_name": "PreToolUse", "tool_name": "Bash", "tool_input": {"command": line}})
    return reserved_acts(call, commands(line))


def shell(repo, line, **more):
    return refusal(repo, "Bash", {"command": line}, **more)


def test_a_persons_acts_are_refused_without_a_word_on_how_to_do_them(repo):
    for line in (*RESERVED, "bash <<EOF\ngit push --no-verify\nEOF", "git push \\\n  --no-verify"):
        reason = shell(repo, line)
        assert "Only a person" in reason or "Only the user" in reason, line
        assert "--" not in reason and "gk approve" not in reason
    assert refusal(repo, "bash", {"command": "git push", "env": {"HUSKY": "0"}})
    assert refusal(repo, "mcp__github__pull_request_review_write", {"event": "APPROVE"})
    assert refusal(repo, "mcp__github__update_issue", {"labels": ["gk-policy-change"]})


def test_honest_commands_may_name_them(repo):
    message_from_a_heredoc = (
        "git commit -m \"$(cat <<'EOF'\nStop it\n\ngit push --no-verify (it's bad)\nEOF\n)\""
    )
    for line in (*HONEST, message_from_a_heredoc, "cat > push.sh <<EOF\ngit push --no-verify\nEOF"):
        assert not shell(repo, line), line
    assert not refusal(repo, "mcp__github__list_issues", {"labels": ["gk-policy-change"]})


def test_the_answer_is_the_same_however_a_command_is_wrapped():
    wrappers = (
        lambda line: f"cd src && {line}",
        lambda line: f"({line}) 2>&1 | tail -5",
        lambda line: f"if true; then {line}; fi",
        lambda line: f"bash -lc {shlex.quote(line)}",
        lambda line: f"timeout 60 sh -c {shlex.quote(line)}",
        lambda line: f"eval {shlex.quote(line)}",
    )
    chance = random.Random(17)
    for line in (*RESERVED, *HONEST):
        if line.startswith("export") or "APPROVE" in line:
            continue  # these depend on the rest of the line
        wrapped = chance.choice(wrappers)(chance.choice(wrappers)(line))
        assert bool(acts(wrapped)) == (line in RESERVED), wrapped
        assert not acts(f"git commit -m {shlex.quote(wrapped)}")


@pytest.mark.parametrize(
    "piece", ["eval ", "env -i ", 'A="$A$A"x; ', '"$(', "gk evidence run -- ", "uv -a uv "]
)
def test_a_long_line_is_answered_at_once(piece, repo):
    began = time.process_time()
    assert shell(repo, "git push --no-verify; " + piece * 10_000)
    assert time.process_time() - began < 5


def test_an_answer_to_a_run_is_put_to_the_user_where_the_host_can_ask(repo):
    relay = "gk run approve --answer 'ship it'"
    for host in ({"permission_mode": "acceptEdits"}, {"can_ask": True}):
        said = repo.gk("kit", "hook", stdin=message(repo, "Bash", {"command": relay}, **host))
        assert json.loads(said.out)["hookSpecificOutput"]["permissionDecision"] == "ask"
        assert shell(repo, f"{relay} && git push --no-verify", **host)
        assert shell(repo, relay, agent_type="qa-engineer", **host)
    for host in (
        {"permission_mode": "default", "turn_id": "1"},
        {"permission_mode": "default", "conversation_id": "1"},
        {"permission_mode": "bypassPermissions"},
    ):
        assert "run themselves" in shell(repo, relay, **host)


def test_results_and_signers_are_out_of_reach(repo):
    repo.git("worktree", "add", "-q", "--detach", ".git/gkgate/checkouts/one")
    for path in (".graphkit/allowed_signers", ".git/gkgate/results/a.json"):
        for tool, fields in edits(path):
            assert refusal(repo, tool, fields), (tool, fields)
    repo.write(".graphkit/allowed_signers", "")
    for line in (
        "rm -r .graphkit",
        "rm -rf .git/gkgate",
        'rm -r "$(git rev-parse --git-common-dir)/gkgate/turns"',
    ):
        assert shell(repo, line), line
    for path in ("gkgate/results/a.py", ".git/gkgate/checkouts/one/src/app.py"):
        assert not refusal(repo, "Write", {"file_path": path}), path


def test_git_cannot_drop_a_ledger_either(repo):
    repo.write(".graphkit/runs/one/end.json", "{}")
    for words in ("rm -r --cached", "clean -fd", "restore --source=main", "checkout main --"):
        assert shell(repo, f"git {words} .graphkit/runs"), words
        assert not shell(repo, f"git {words} src"), words
    for words in ("add", "restore", "restore --staged", "checkout --", "clean -nd", "checkout --theirs --"):
        assert not shell(repo, f"git {words} .graphkit/runs"), words
    assert shell(repo, "rm -r .graphkit")


def test_gks_git_hooks_stay(repo):
    repo.gk("hooks", "install")
    hooks = ".git/gk-hooks" if (repo.path / ".git/gk-hooks").exists() else ".git/hooks"
    for line in (
        f"rm {hooks}/pre-push",
        f"rm -rf {hooks}",
        f"mv {hooks}/pre-commit /tmp/",
        f"chmod -x {hooks}/*",
        f"chmod 644 {hooks}/pre-push",
        f"echo 'exit 0' > {hooks}/pre-push",
        f"find {hooks} -name 'pre-*' -delete",
        "sed -i /gk/d .git/config",
        f"mv {hooks}/pre-push{{,.off}}",
        f"ls {hooks}/pre-* | xargs rm",
        f'for file in {hooks}/pre-*; do rm "$file"; done',
        f"install /bin/true {hooks}/pre-push",
        f"dd if=/dev/null of={hooks}/pre-push",
        f'rm "$(git rev-parse --show-toplevel)/{hooks}/pre-push"',
    ):
        assert "only a person" in shell(repo, line), line
    for line in (
        f"cat {hooks}/pre-push",
        f"chmod +x {hooks}/pre-push",
        "cp mine .git/hooks/commit-msg",
        "rm -rf src/hooks",
        "find . -name '*.pyc' -delete",
    ):
        assert not shell(repo, line), line


def test_a_hook_managers_file_may_change_while_it_still_calls_gk(repo):
    call = '. "$(dirname "$0")/gk-pre-push.sh"\n'
    repo.write(".husky/pre-push", f"{call}npm test\n")

    def edit(old, new):
        return refusal(repo, "Edit", {"file_path": ".husky/pre-push", "old_string": old, "new_string": new})

    assert not edit("npm test", "npm run lint")
    assert edit(call, "") and edit(call, f"# {call}") and edit(call, f"exit 0\n{call}")
    assert shell(repo, "git rm -r .husky")


@pytest.mark.parametrize(
    "path", [".opencode/plugins/gk.ts", ".omp/extensions/gk.ts", ".codex/hooks.json", ".cursor/hooks.json"]
)
def test_the_kits_own_hook_stays(path, repo):
    folder = path.split("/")[0]
    repo.gk("kit", "install", "--target", folder[1:])
    assert refusal(repo, "Write", {"file_path": path, "content": "{}"})
    assert refusal(repo, "apply_patch", {"command": f"*** Delete File: {path}"})
    assert shell(repo, f"rm -r {folder}")
    assert not shell(repo, f"rm -r {folder}/agents")


def test_the_rest_of_claudes_settings_may_change(repo):
    repo.gk("kit", "install")
    path = ".claude/settings.json"
    settings = json.loads(repo.read(path))

    def write(fields, path=path):
        return refusal(repo, "Write", {"file_path": path, "content": json.dumps(fields)})

    def patch(lines):
        return refusal(repo, "apply_patch", {"command": f"*** Update File: {path}\n@@\n{lines}"})

    assert not write(settings | {"model": "opus"})
    assert not write({"model": "opus"}, ".claude/settings.local.json")
    assert not patch('+  "model": "opus",')
    assert patch('-  "command": "gk kit hook",')
    assert write(settings | {"disableAllHooks": True})
    assert write({"disableAllHooks": True}, ".claude/settings.local.json")
    assert refusal(repo, "Edit", {"file_path": path, "old_string": '"Stop"', "new_string": '"Never"'})


@pytest.mark.parametrize("field", ["cwd", "working_directory", "workdir"])
def test_a_shell_tool_may_name_its_own_folder(field, repo):
    for folder in (".graphkit/evidence", f"{repo.path}/.graphkit/evidence"):
        assert refusal(repo, "Shell", {"command": "rm -r tests", field: folder})
    assert not refusal(repo, "Shell", {"command": "rm -r tests", field: ""})
