"""A verdict as text for a terminal, and the wording that the other formats share."""

import re

from click import style

from gkgate.base.errors import counted, some
from gkgate.evidence.verdict import KeyVerdict, Verdict
from gkgate.report.terminal import printable, table

MAX_FILES = 10
_OUTPUT_LINES = 20
_MARKS = {
    "pass": style("✓", fg="green"),
    "warn": style("!", fg="yellow"),
    "block": style("✗", fg="red", bold=True),
    "skip": style("-", dim=True),
}


def label(each: KeyVerdict) -> str:
    return f"{each.key} (base's rule)" if each.of_base else each.key


def trust(each: KeyVerdict) -> str:
    return f"signed by {each.signer}" if each.signer else each.trust or ""


def freshness(each: KeyVerdict) -> str:
    """Blank for a key with no evidence to be fresh or stale."""
    return each.freshness if each.trust else ""


def explanation(each: KeyVerdict) -> list[str]:
    """Why the key stands as it does; nothing for a plain pass."""
    lines = [each.reason] if each.reason else []
    if each.waived:
        lines.append("does not block: the change of rules is allowed")
    elif each.state == "ok" and each.freshness != "fresh" and not each.strict:
        lines.append("does not block: freshness is only reported here")
    return [*lines, *each.notes]


def spans(message: str) -> list[str]:
    """Plain text and `code`, in turn."""
    return re.split(r"(?<![^ ])`([^`]+)`(?!`)", message)


def failure_output(each: KeyVerdict) -> list[str]:
    if each.state == "failed" and each.record and "command" in each.record:
        return each.record["command"]["output"][-_OUTPUT_LINES:]
    return []


def summary(verdict: Verdict) -> str:
    """The words after MERGE or BLOCK."""
    blocking = sum(each.blocks for each in verdict.keys)
    counts = f"{blocking} of {counted(len(verdict.keys), 'key')} not satisfied"
    if not blocking:
        counts = (
            f"{counted(sum(each.state == 'ok' and each.satisfied for each in verdict.keys), 'key')} satisfied"
        )
        if skipped := sum(each.state == "skipped" for each in verdict.keys):
            counts += f" and {skipped} not required"
    return f"{counts} in {verdict.subject}" + (f", against {verdict.base}" if verdict.base else "")


def scorecard_text(verdict: Verdict) -> str:
    rows = [
        (
            _MARKS[each.level],
            style(printable(label(each)), bold=True),
            each.state,
            freshness(each),
            printable(trust(each)),
        )
        for each in verdict.keys
    ]
    lines = []
    for each, row in zip(verdict.keys, table(rows), strict=True):
        lines.append(row)
        lines += [f"     {printable(line)}" for line in explanation(each)]
        lines += [style(f"     | {printable(line[:300])}", dim=True) for line in failure_output(each)]
        if each.fix:
            lines.append(f"     {style('fix:', fg='cyan')} {printable(each.fix)}")
    if proofs := dict.fromkeys(each.proof for each in verdict.keys if each.proof):
        lines += ["", style("manifest (sha256)", dim=True)]
        lines += [style(f"{proof.sha256}  {printable(proof.path)}", dim=True) for proof in proofs]
    if notes := all_notes(verdict):
        lines += ["", *(f"{style('note:', fg='yellow')} {printable(note)}" for note in notes)]
    word = style(verdict.word, fg="green" if verdict.merge else "red", bold=True)
    return "\n".join([*lines, "", f"{word}  {printable(summary(verdict))}"]).lstrip("\n")


def all_notes(verdict: Verdict) -> list[str]:
    uncovered = [f"no key covers these changed files: {some(verdict.uncovered, MAX_FILES)}"]
    return [*verdict.notes, *(uncovered if verdict.uncovered else ())]
