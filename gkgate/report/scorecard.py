"""A verdict as text for a terminal, and the wording that the other formats share."""

import re
from collections.abc import Iterator, Sequence

from click import style

from gkgate.base.errors import counted, some
from gkgate.evidence.record import is_rejection
from gkgate.evidence.verdict import KeyVerdict, Proof, Verdict
from gkgate.harness.outcomes import RetiredTest, TestReport
from gkgate.report.terminal import printable, table
from gkgate.runners.cases import Case

MAX_FILES = 10
MAX_TESTS = 10  # shown of one cause
MAX_ALIKE = 5  # shown of the tests that the same lines retired
_MAX_PASSED_PACKAGES = 5
_OUTPUT_LINES = 20
_INDENT = " " * 5
_MARKS = {
    "pass": style("✓", fg="green"),
    "warn": style("!", fg="yellow"),
    "block": style("✗", fg="red", bold=True),
    "skip": style("-", dim=True),
}
_STATES = {
    "skipped": "not required",
    "empty": "empty",
    "corrupt": "corrupt",
    "no-match": "has no files",
    "wrong-command": "not its command",
    "unsigned": "not signed",
    "self-review": "reviewed by its author",
    "retired": "needs acceptance",
    "unproven": "no test proves the change",
}


def status(each: KeyVerdict) -> str:
    """The one plain thing that there is to say of a key."""
    record = each.record
    if each.state == "failed":
        return "rejected" if record and is_rejection(record) else "failed"
    if each.state == "missing":
        return _what_is_missing(each)
    if each.state != "ok":
        return _STATES[each.state]
    if record and "command" in record:
        done, stale = "passed", "changed since it passed"
    elif each.rule.is_review:
        done, stale = "approved", "changed since it was approved"
    else:
        done, stale = "attached", "changed since it was attached"
    return {"fresh": done, "stale": stale, "unknown": f"{done}, freshness unknown"}[each.freshness]


def _what_is_missing(each: KeyVerdict) -> str:
    if each.record:
        return "not replayed here"
    if each.rule.is_review:
        return "not reviewed"
    if each.rule.command:
        return "not run here"
    return "missing"


def facts(each: KeyVerdict) -> str:
    """Its tests, who made the evidence, and how long a command took."""
    making = [each.maker]
    if each.record and "command" in each.record:
        making.append(_duration(each.record["command"]["milliseconds"]))
    return "; ".join(filter(None, (test_counts(each), ", ".join(filter(None, making)))))


def _duration(milliseconds: int) -> str:
    minutes, seconds = divmod(round(milliseconds / 1000), 60)
    if minutes:
        return f"{minutes} min {seconds} s"
    return f"{milliseconds / 1000:.1f} s"


def test_counts(each: KeyVerdict) -> str:
    tests = each.tests
    if tests is None:
        return ""
    others = {
        "failed": tests.failed,
        "skipped": tests.skipped,
        "added": tests.added,
        "retired": len(tests.retired),
    }
    return ", ".join(
        [f"{tests.passed} passed", *(f"{count} {word}" for word, count in others.items() if count)]
    )


def explanation(each: KeyVerdict) -> list[str]:
    """Why the key stands as it does; nothing for a plain pass."""
    lines = [each.reason] if each.reason else []
    if each.state == "ok" and each.freshness != "fresh" and not each.strict:
        lines.append(f"does not block: its freshness ({each.freshness}) is only reported here")
    for rejection in each.rejections:
        if rejection.is_answered:
            lines.append(f"an earlier rejection{rejection.maker and f' by {rejection.maker}'} was answered")
    return list(dict.fromkeys([*lines, *each.notes]))


def spans(message: str) -> list[str]:
    """Plain text and `code`, in turn."""
    return re.split(r"(?<![^ ])`([^`]+)`(?!`)", message)


def failure_output(each: KeyVerdict) -> list[str]:
    """The end of what a failed command printed, where no test says why it failed."""
    has_named_tests = each.tests and (each.tests.failures or each.tests.retired)
    if (
        each.state in ("failed", "retired")
        and each.record
        and "command" in each.record
        and not has_named_tests
    ):
        return each.record["command"]["output"][-_OUTPUT_LINES:]
    return []


def retired_by_cause(each: KeyVerdict) -> dict[str, list[RetiredTest]]:
    groups: dict[str, list[RetiredTest]] = {}
    if each.tests:
        for retired in each.tests.retired:
            groups.setdefault(retired.cause, []).append(retired)
    return groups


def alike(tests: list[RetiredTest]) -> list[list[RetiredTest]]:
    """Tests that the same lines retired, such as the cases of a parametrised one, are shown together."""
    groups: dict[object, list[RetiredTest]] = {}
    for test in tests:
        groups.setdefault(test.diff or test.case.message, []).append(test)
    return list(groups.values())


def first_line(case: Case) -> str:
    return case.message.strip().partition("\n")[0][:200]


def with_messages(cases: Sequence[Case]) -> Iterator[tuple[Case, str]]:
    """A message that only repeats the one before it is cut short."""
    last = None
    for case in cases:
        message = first_line(case)
        yield case, "(the same)" if message and message == last else message
        last = message


def shown_keys(verdict: Verdict, in_full: bool = False) -> tuple[list[KeyVerdict], list[str]]:
    """The keys that get a line of their own, and lines that count the others."""
    if in_full:
        return verdict.keys, []
    skipped = [each for each in verdict.keys if each.level == "skip" and not each.questions]
    passed = [
        each for each in verdict.keys if each.rule.package and each.level == "pass" and not _has_news(each)
    ]
    folded = {id(each) for each in skipped}
    lines = []
    if len(passed) > _MAX_PASSED_PACKAGES:
        folded.update(id(each) for each in passed)
        lines.append(f"{counted(len(passed), 'package')} passed: {some(each.label for each in passed)}")
    if skipped:
        names = some(each.label for each in skipped)
        lines.append(f"{len(skipped)} not required, as the change leaves them alone: {names}")
    return [each for each in verdict.keys if id(each) not in folded], lines


def _has_news(each: KeyVerdict) -> bool:
    return bool(each.notes or each.questions)


def _in_short(questions: list[str]) -> list[str]:
    """Many retired tests of one key are counted, because the key's own lines name them."""
    by_opening: dict[str, list[str]] = {}
    for text in questions:
        by_opening.setdefault("".join(text.partition(": retiring ")[:2]), []).append(text)
    short = []
    for opening, texts in by_opening.items():
        if len(texts) > 3:
            short.append(f"{opening}{len(texts)} tests")
        else:
            short += texts
    return short


def acceptances(verdict: Verdict) -> list[str]:
    """Who accepted what."""
    by_person: dict[str, list[str]] = {}
    for question in verdict.questions:
        if question.accepted_by:
            by_person.setdefault(question.accepted_by, []).append(question.text)
    return [f"accepted by {who}: {some(_in_short(what), MAX_TESTS)}" for who, what in by_person.items()]


def open_questions(verdict: Verdict) -> str:
    """What a person would accept; empty if nothing waits for one."""
    waiting = _in_short([question.text for question in verdict.questions if not question.accepted_by])
    return f"a person must accept {some(waiting, 3)}" if waiting else ""


def summary(verdict: Verdict) -> str:
    """The words after MERGE or BLOCK."""
    blocking = sum(each.blocks for each in verdict.keys)
    if blocking:
        words = f"{blocking} of {counted(len(verdict.keys), 'key')} not satisfied"
    else:
        satisfied = sum(each.state == "ok" and each.satisfied for each in verdict.keys)
        skipped = sum(each.state == "skipped" for each in verdict.keys)
        words = f"{counted(satisfied, 'key')} satisfied"
        if skipped:
            words += f" and {skipped} not required"
    words += f" in {verdict.subject}"
    if verdict.base:
        words += f", against {verdict.base}"
    return words


def all_notes(verdict: Verdict) -> list[str]:
    notes = [*acceptances(verdict), *verdict.notes]
    if verdict.runs:
        notes.append(f"runs in this change: {some(f'{run} ({ending})' for run, ending in verdict.runs)}")
    if verdict.uncovered:
        notes.append(f"no key covers these changed files: {some(verdict.uncovered, MAX_FILES)}")
    return notes


def scorecard_text(verdict: Verdict, in_full: bool = False) -> str:
    """`in_full` lists every key and retired test, and the manifest."""
    keys, folded = shown_keys(verdict, in_full)
    rows = [
        (
            _MARKS[each.level],
            style(printable(each.label), bold=True),
            status(each),
            facts(each) and style(printable(facts(each)), dim=True),
        )
        for each in keys
    ]
    lines = []
    fixes = set()
    for each, row in zip(keys, table(rows), strict=True):
        lines += [row, *(_INDENT + line for line in _details(each, in_full))]
        if each.fix and not (each.rule.package and each.fix in fixes):
            lines.append(f"{_INDENT}{style('fix:', fg='cyan')} {printable(each.fix)}")
        fixes.add(each.fix)
    lines += [style(f"-  {printable(line)}", dim=True) for line in folded]
    lines += _manifest(verdict, in_full)
    notes = [f"{style('note:', fg='yellow')} {printable(note)}" for note in all_notes(verdict)]
    if open_questions(verdict) and verdict.how_to_accept:
        notes.append(f"{style('To accept:', fg='cyan')} {verdict.how_to_accept}")
    word = style(verdict.word, fg="green" if verdict.merge else "red", bold=True)
    blocks = ("\n".join(lines), "\n".join(notes), f"{word}  {printable(summary(verdict))}")
    return "\n\n".join(filter(None, blocks))


def committed_proofs(verdict: Verdict) -> list[Proof]:
    return list(dict.fromkeys(each.proof for each in verdict.keys if each.proof and each.rule.is_committed))


def _manifest(verdict: Verdict, in_full: bool) -> list[str]:
    proofs = committed_proofs(verdict)
    if not proofs:
        return []
    if not in_full:
        return [style(f"-  manifest of {counted(len(proofs), 'file')}: --verbose lists it", dim=True)]
    listed = [f"{proof.sha256}  {printable(proof.path)}" for proof in proofs]
    return ["", *(style(line, dim=True) for line in ("manifest (sha256)", *listed))]


def _details(each: KeyVerdict, in_full: bool) -> Iterator[str]:
    said = explanation(each)
    if each.reason:
        yield printable(said.pop(0))
    yield from (style(f"| {printable(line[:300])}", dim=True) for line in failure_output(each))
    if each.tests:
        yield from _failures(each.tests)
    for cause, tests in retired_by_cause(each).items():
        yield style(f"{printable(cause)} ({len(tests)}):", bold=True)
        groups = alike(tests)
        shown = groups if in_full else groups[:MAX_TESTS]
        for group in shown:
            yield from _retired(group, in_full)
        if len(groups) > len(shown):
            yield f"  and {sum(map(len, groups[MAX_TESTS:]))} more: --verbose lists them"
    yield from map(printable, said)


def _failures(tests: TestReport) -> Iterator[str]:
    for case in tests.failures[:MAX_TESTS]:
        message = style(printable(first_line(case)), dim=True)
        yield f"{style('FAILED', fg='red')} {printable(case.id)}  {message}"
    if tests.failed > MAX_TESTS:
        yield f"and {tests.failed - MAX_TESTS} more: `gk evidence report` shows the output"


def _retired(group: list[RetiredTest], in_full: bool) -> Iterator[str]:
    shown = group if in_full else group[:MAX_ALIKE]
    for case, message in with_messages([test.case for test in shown]):
        yield f"  {printable(case.id)}  {style(printable(message), fg='yellow')}"
    if len(group) > len(shown):
        yield f"  and {len(group) - len(shown)} more: --verbose lists them"
    for line in group[0].diff:
        yield "    " + style(printable(line.expandtabs(4)[:200]), fg={"+": "green", "-": "red"}.get(line[0]))
