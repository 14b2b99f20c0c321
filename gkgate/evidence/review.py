"""What `gk approve` needs: whose review it is, what is new to them, and committing their answer."""

from pathlib import Path

from gkgate.base.errors import GkError, counted, some
from gkgate.evidence.change import Change, change_against, change_to_merge
from gkgate.evidence.policy import Policy, Rule
from gkgate.evidence.record import Record
from gkgate.evidence.recorder import Recorded
from gkgate.evidence.rejections import EverCarried, author_of, is_in_person, recent_rejections, rejections_in
from gkgate.evidence.scopes import EVIDENCE_FOLDERS, scope_of
from gkgate.evidence.signing import ALLOWED_SIGNERS, Keyring, SigningKey
from gkgate.evidence.store import Store
from gkgate.git.process import git, ignored, try_git
from gkgate.git.project import STATE_DIR
from gkgate.git.repository import require_repository
from gkgate.git.snapshot import at_commit

_MAX_NAMED_FILES = 1000  # on git's command line


class Review:
    """Of the commit that is checked out. The reviewer's own uncommitted edits are no part of it."""

    def __init__(self, root: Path, policy: Policy, key: str | None, base: str | None) -> None:
        self._root = root
        self._repository = require_repository(root, "a review")
        self._commit = at_commit(self._repository, "HEAD")
        self.code = self._commit.tree.hex()
        self._change = self._change_against(base)
        if self._change and self._has_fetched(self._change.name):
            self._change = self._change_against(base)
        self._keyring = Keyring(self._commit)
        if not self._repository.identity[1]:
            raise GkError("BAD_CONFIG", "git does not know who you are", "git config user.email ADDRESS")
        self.rule = policy.rule(key) if key else self._own_review(policy)
        self._reviewer = self._who(self.rule)
        if self._reviewer is None:
            message = f"'{self.rule.key}' is for {' or '.join(self.rule.signers)}, and your key is not theirs"
            raise GkError(
                "NOT_A_SIGNER", message, f"git's user.signingKey must be listed in {ALLOWED_SIGNERS}"
            )

    def _change_against(self, base: str | None) -> Change | None:
        if base:
            return change_against(self._commit, base)
        return change_to_merge(self._commit)

    def _has_fetched(self, base: str) -> bool:
        """Against an old copy of the base, other people's merged work would pass for part of this change."""
        remote, _, branch = base.partition("/")
        if not self._repository.find_commit(f"refs/remotes/{base}"):
            return False
        refs = f"+refs/heads/{branch}:refs/remotes/{base}"
        return (
            try_git(
                self._root, "fetch", "-q", "--no-tags", "--", remote, refs, env={"GIT_TERMINAL_PROMPT": "0"}
            ).returncode
            == 0
        )

    def _who(self, rule: Rule) -> str | None:
        if not rule.signers:
            return self._repository.identity[1]
        keyrings = [self._keyring]
        if self._change:
            keyrings.append(Keyring(self._change.base))
        public_key = SigningKey(self._root).public_key()
        return next(filter(None, (each.owner_of(public_key, rule.signers) for each in keyrings)), None)

    def _own_review(self, policy: Policy) -> Rule:
        required = [policy.rules[key] for key in policy.required]
        reviews = [rule for rule in required if rule.is_review] or [
            rule for rule in required if not rule.command
        ]
        if len(reviews) > 1:
            reviews = [rule for rule in reviews if rule.signers and self._who(rule)] or reviews
        if len(reviews) == 1:
            return reviews[0]
        fault = "requires no review"
        if reviews:
            fault = f"has several reviews: {some(rule.key for rule in reviews)}"
        raise GkError("MISSING_ARG", f"{policy.file} {fault}", "name one with --key")

    def refuse_own_change(self) -> None:
        rule, change = self.rule, self._change
        if rule.command:
            raise GkError(
                "BAD_USAGE",
                f"'{rule.key}' is approved by running its command",
                f"gk evidence run --key {rule.key}",
            )
        if not rule.is_review or rule.allow_self_review or not change or not self._reviewer:
            return
        if self._reviewer.lower() in change.authors(rule.folder):
            message = f"{self._reviewer} is an author of this change, so that would not count"
            hint = "ask somebody else; for a person who works alone, the criterion has allow_self_review"
            raise GkError("SELF_REVIEW", message, hint)

    def refuse_needless_withdrawal(self) -> None:
        rejections = recent_rejections(Store(self._commit, self.rule), self._keyring)
        if self._change:
            rejections += rejections_in(EverCarried(self._commit, self.rule, self._change), self._keyring)
        own = {(self._reviewer or "").lower(), self._repository.identity[1].lower(), ""}
        if not any(each.maker.lower() in own and not each.is_answered for each in rejections):
            message = f"no rejection of '{self.rule.key}' by {self._reviewer} stands here"
            raise GkError("BAD_USAGE", message, "to take back an approval, use --reject")

    def news(self) -> tuple[str, str]:
        """A heading, and the patch that the reviewer has not approved yet."""
        change = self._change
        if change is None or change.is_empty():
            return "There is no change against another branch, so this is about the whole commit.", ""
        now = change.diff(self.rule)
        last = self._last_approval(change)
        then = last.get("change", {}) if last else {}
        paths = sorted(path for path in now.keys() | then.keys() if now.get(path) != then.get(path))
        if Keyring(change.start).text != self._keyring.text:
            paths.append(ALLOWED_SIGNERS)  # no scope holds it, but an approval covers it
        when = "since you approved" if last else f"against {change.name}"
        heading = f"{counted(len(paths), 'file')} changed {when}"
        since = change.start.head
        # The difference from that commit is the news only if the reviewer saw all the rest at that time.
        is_same_view = (
            last and last.get("base") == since and tuple(last["scope"]) == scope_of(self.rule, self._commit)
        )
        if last and is_same_view and self._repository.is_commit(last.get("head", "")):
            since = last["head"]
        if not paths:
            return heading, ""
        options = ("--no-ext-diff", "--no-textconv", "--no-color", "--relative", "--stat", "--patch")
        named = paths if len(paths) <= _MAX_NAMED_FILES else ["."]
        # With --text, because the change's own .gitattributes could call any file binary and so hide it.
        compared = ("--text", "--ignore-submodules=none", since or "", "HEAD", "--", *named)
        patch = git(self._root, "--literal-pathspecs", "diff", *options, *compared)
        return heading, _without_binary_files(patch).decode(errors="replace")

    def _last_approval(self, change: Change) -> Record | None:
        """Only `gk approve` has shown them the diff."""
        store = Store(self._commit, self.rule, held_by=(change.base, change.start))
        for record in filter(None, map(store.read, reversed(store.names))):
            author = author_of(record, self._keyring, self.rule.signers)
            is_own = author.name.lower() == (self._reviewer or "").lower() and is_in_person(record)
            if is_own and record["outcome"] == "pass" and "change" in record:
                return record
        return None

    def commit(self, recorded: Recorded, subject: str) -> str:
        """Only the answer and what goes with it; whatever else is staged stays staged."""
        rule, root = self.rule, self._root
        paths = [
            recorded.path or "",
            f"{rule.records}/{recorded.record['artifact']['file']}",
            *(f"{folder}/.gitattributes" for folder in (rule.records, rule.folder, STATE_DIR)),
            f"{STATE_DIR}/.gitignore",
            EVIDENCE_FOLDERS,
        ]
        unseen = ignored(root, paths)
        if paths[0] in unseen or paths[1] in unseen:
            raise GkError(
                "EVIDENCE_UNTRACKABLE", f"git ignores {rule.records}, so the answer is not committed"
            )
        paths = [path for path in paths if (root / path).exists() and path not in unseen]
        git(root, "--literal-pathspecs", "add", "--", *paths)
        try:
            git(root, "commit", "-q", "-m", subject, "--", *(f":(literal){path}" for path in paths))
        except GkError as error:  # a hook may want another form of message
            raise GkError(error.code, error.message, "your answer is staged: commit it yourself") from None
        return self._repository.commit("HEAD")


def _without_binary_files(patch: bytes) -> bytes:
    start = b"\ndiff --git "
    files = patch.split(start)
    return start.join(each.partition(b"\n")[0] + b"\n(binary)" if b"\0" in each else each for each in files)
