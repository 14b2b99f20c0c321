"""The evidence report: for each required key, what was asked for and then what was shown."""

import time
from pathlib import Path
from typing import Any, NamedTuple

from gkgate.base.errors import counted
from gkgate.base.files import Files
from gkgate.evidence.content import MAX_ARTIFACT_BYTES
from gkgate.evidence.verdict import KeyVerdict, Verdict
from gkgate.git.snapshot import Worktree
from gkgate.report import markdown, scorecard

_MAX_SHOWN_CHARACTERS = 100_000
# By content, never by name: SVG can hold scripts, so it is not among them.
_IMAGES = {
    b"\x89PNG\r\n": "png",
    b"\xff\xd8\xff": "jpeg",
    b"GIF87a": "gif",
    b"GIF89a": "gif",
    b"RIFFWEBP": "webp",
}


class Exhibit(NamedTuple):
    verdict: KeyVerdict
    criterion: str
    facts: dict[str, str]
    text: str = ""
    image: tuple[str, bytes] | None = None  # its type, and its bytes

    @property
    def file(self) -> str | None:
        """The artifact, if it is one that is committed."""
        proof = self.verdict.proof
        return proof.path if proof and self.verdict.rule.is_committed else None

    @property
    def facts_with_file(self) -> dict[str, str]:
        return self.facts | {"file": self.file} if self.file else self.facts

    def to_json(self) -> dict[str, Any]:
        each = self.verdict
        return {
            "id": each.key,
            "description": self.criterion,
            "kind": each.rule.kind,
            "status": "present" if each.proof else "missing",
            "state": each.state,
            "freshness": each.freshness,
            "artifact": self.file,
            "provenance": self.facts or None,
        }


def about(root: Path, files: Files) -> str:
    """Which project and commit the report is for, and when it was made."""
    facts = [root.name]
    if isinstance(files, Worktree) and files.head:
        commit = f"commit {files.head[:12]}"
        if files.status.branch:
            commit += f" on {files.status.branch.removeprefix('refs/heads/')}"
        if files.tree != files.repository.project_tree(files.head):
            commit += ", with uncommitted changes"
        facts.append(commit)
    return " · ".join([*facts, time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime())])


def exhibits(verdict: Verdict, files: Files) -> list[Exhibit]:
    policy = verdict.policy
    return [
        _exhibit(each, policy.description(each.rule.declared_key) if policy else "", files)
        for each in verdict.keys
    ]


def _exhibit(each: KeyVerdict, criterion: str, files: Files) -> Exhibit:
    record: dict[str, Any] = dict(each.record or {})
    facts = {
        "command": record.get("command", {}).get("text"),
        "recorded": record.get("time"),
        "tree": record.get("fingerprint"),
        "paths": ", ".join(each.rule.paths),
        **{field: record.get(field) for field in ("run", "node", "note")},
        "sha256": each.proof and each.proof.sha256,
    }
    exhibit = Exhibit(each, criterion, {name: value for name, value in facts.items() if value})
    if "command" in record:
        return exhibit._replace(text="\n".join(record["command"]["output"]))
    if not each.proof or each.state == "corrupt":
        return exhibit
    data = files.read(each.proof.path, MAX_ARTIFACT_BYTES) or b""
    for magic, kind in _IMAGES.items():
        if (data[:4] + data[8:12] if kind == "webp" else data).startswith(magic):
            return exhibit._replace(image=(kind, data))
    text = data.decode("utf-8-sig", "replace")
    if "\0" in text or each.proof.path.lower().endswith(".svg") or text.startswith("%PDF"):
        return exhibit
    rest = len(text) - _MAX_SHOWN_CHARACTERS
    if rest > 0:
        text = f"{text[:_MAX_SHOWN_CHARACTERS]}\n[... {rest} more characters]"
    return exhibit._replace(text=text)


def status_line(each: KeyVerdict) -> list[str]:
    return list(filter(None, (scorecard.status(each), scorecard.facts(each))))


def changed_title(each: KeyVerdict) -> str:
    return f"{counted(len(each.changed), 'file')} changed since"


def report_markdown(name: str, verdict: Verdict, shown: list[Exhibit], subtitle: str) -> str:
    parts = [
        f"# Evidence: {markdown.text(name)}",
        markdown.text(subtitle),
        f"**{verdict.word}**: {markdown.text(scorecard.summary(verdict))}.",
    ]
    for exhibit in shown:
        each = exhibit.verdict
        parts.append(f"## {markdown.text(each.key)}")
        if exhibit.criterion:
            parts.append(
                "\n".join(f"> {markdown.text(line.strip())}" for line in exhibit.criterion.splitlines())
            )
        facts = [f"- status: {markdown.text(', '.join(status_line(each)))}"]
        facts += [f"- {name}: {markdown.code(value)}" for name, value in exhibit.facts_with_file.items()]
        parts.append("\n".join(facts))
        parts += markdown.key_details(each._replace(record=None))  # the whole output follows
        if each.changed:
            parts.append(markdown.folded(changed_title(each), markdown.block(each.changed)))
        if exhibit.text.strip():
            parts.append(markdown.block(exhibit.text.splitlines()))
    parts += [f"> Note: {markdown.text(note)}" for note in scorecard.all_notes(verdict)]
    return "\n\n".join(parts)
