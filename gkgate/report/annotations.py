"""Keys and findings as results with a place, and the CI formats made of those: GitHub, SARIF, JUnit."""

import json
import posixpath
import re
from collections.abc import Sequence
from typing import Literal, NamedTuple

from gkgate import __version__
from gkgate.evidence.policy import Policy
from gkgate.evidence.verdict import KeyVerdict, Level, Verdict
from gkgate.formats.findings import Finding
from gkgate.git.project import GRAPH_FILE
from gkgate.report import scorecard
from gkgate.report.terminal import printable

AnnotationLevel = Literal["error", "warning", "passed", "skipped"]
_MAX_TESTS = 50
_LEVELS: dict[Level, AnnotationLevel] = {
    "block": "error",
    "warn": "warning",
    "pass": "passed",
    "skip": "skipped",
}


class Annotation(NamedTuple):
    rule: str
    level: AnnotationLevel
    title: str
    message: str
    file: str  # from the top of the repository
    line: int = 1
    column: int = 1


def of_findings(findings: Sequence[Finding], prefix: str) -> list[Annotation]:
    """`prefix` leads from the top of the repository to the folder that the findings' paths start in."""
    return [
        Annotation(
            found.check,
            found.severity,
            found.check,
            f"{found.message}\nhint: {found.hint}",
            posixpath.normpath(posixpath.join(prefix, found.file)),
            found.line,
            found.column,
        )
        for found in findings
    ]


def of_verdict(verdict: Verdict, prefix: str) -> list[Annotation]:
    annotations, of_tests = [], []
    for each in verdict.keys:
        state = each.freshness if each.state == "ok" and each.freshness != "fresh" else each.state
        tests = _of_tests(each, prefix)
        said = [
            *scorecard.explanation(each),
            *scorecard.failure_output(each),
            *(test.title for test in tests),
        ]
        if each.fix:
            said.append(f"fix: {each.fix}")
        file, line, column = _place(each, verdict.policy)
        annotations.append(
            Annotation(
                f"gate-{state}",
                _LEVELS[each.level],
                each.label,
                "\n".join([f"{each.key}: {state}", *said]),
                posixpath.normpath(posixpath.join(prefix, file)),
                line,
                column,
            )
        )
        of_tests += [test for test in tests if test.file]
    return [*annotations, *of_tests]


def _of_tests(each: KeyVerdict, prefix: str) -> list[Annotation]:
    """Each failed or retired test, at its line."""
    if each.tests is None or not each.blocks:
        return []
    named = [("failed", case) for case in each.tests.failures]
    named += [("retired", retired.case) for retired in each.tests.retired[:_MAX_TESTS]]
    return [
        Annotation(
            f"gate-test-{word}",
            "error",
            f"{case.id} {'failed' if word == 'failed' else 'no longer holds'}",
            case.message or word,
            case.file and posixpath.normpath(posixpath.join(prefix, case.file)),
            case.line or 1,
        )
        for word, case in named
    ]


def _place(each: KeyVerdict, policy: Policy | None) -> tuple[str, int, int]:
    """The line that requires the key, or the patterns that are at fault."""
    if policy is None:
        return GRAPH_FILE, 1, 1
    criterion = policy.loaded.criteria.get(each.key)
    if criterion and each.state == "no-match":
        return criterion.file, *criterion.place(("paths",))
    required = policy.loaded.graph["evidence"]["required_keys"]
    key = each.rule.declared_key
    index = (required.index(key),) if key in required else ()
    return policy.file, *policy.loaded.document.place(("evidence", "required_keys", *index))


def _problems(annotations: Sequence[Annotation]) -> list[Annotation]:
    return [each for each in annotations if each.level in ("error", "warning")]


def workflow_command(name: str, message: str, **properties: object) -> str:
    def escape(value: object, special: str) -> str:
        return re.sub(
            f"[{special}]", lambda found: f"%{ord(found[0]):02X}", printable(str(value), keep_lines=True)
        )

    listed = ",".join(f"{key}=" + escape(value, "%\r\n:,") for key, value in properties.items())
    return f"::{name} {listed}".rstrip() + "::" + escape(message, "%\r\n")


def github(annotations: Sequence[Annotation]) -> str:
    return "\n".join(
        workflow_command(
            each.level,
            each.message,
            file=each.file,
            line=each.line,
            col=each.column,
            title=f"gk: {each.title}",
        )
        for each in _problems(annotations)
    )


def sarif(annotations: Sequence[Annotation]) -> str:
    from urllib.parse import quote

    problems = _problems(annotations)
    rules = []
    for rule in dict.fromkeys(each.rule for each in problems):
        page = "docs/gate.md" if rule.startswith("gate-") else "docs/rules.md"
        short = {"text": rule.replace("-", " ").replace("_", " ")}
        full = {"text": f"gk reported '{rule}', which {page} in gkgate explains."}
        rules.append({"id": rule, "shortDescription": short, "fullDescription": full, "help": full})
    results = [
        {
            "ruleId": each.rule,
            "level": each.level,
            "message": {"text": _sarif_text(each.message)},
            "locations": [
                {
                    "physicalLocation": {
                        "artifactLocation": {"uri": quote(each.file, errors="surrogateescape")},
                        "region": {"startLine": each.line, "startColumn": each.column},
                    }
                }
            ],
        }
        for each in problems
    ]
    run = {"tool": {"driver": {"name": "gkgate", "version": __version__, "rules": rules}}, "results": results}
    schema = "https://json.schemastore.org/sarif-2.1.0.json"
    return json.dumps({"$schema": schema, "version": "2.1.0", "runs": [run]}, indent=2)


def _sarif_text(message: str) -> str:
    """Brackets would make a link, and braces a placeholder."""
    escaped = re.sub(r"[\[\]]", r"\\\g<0>", printable(message, keep_lines=True))
    return escaped.replace("{", "{{").replace("}", "}}")


def junit(annotations: Sequence[Annotation], suite_name: str) -> str:
    from xml.etree import ElementTree

    def clean(value: str) -> str:
        return re.sub("[\ufffe\uffff]", "\ufffd", printable(value, keep_lines=True))

    levels = [each.level for each in annotations]
    counts = {
        "tests": len(levels),
        "failures": levels.count("error"),
        "errors": 0,
        "skipped": levels.count("skipped"),
    }
    suites = ElementTree.Element("testsuites")
    suite = ElementTree.SubElement(
        suites, "testsuite", {"name": suite_name} | {k: str(n) for k, n in counts.items()}
    )
    taken: dict[str, int] = {}
    for each in annotations:
        taken[each.title] = taken.get(each.title, 0) + 1  # GitLab drops a repeated name
        if taken[each.title] == 1:
            name = each.title
        else:
            name = f"{each.title} ({taken[each.title]})"
        where = {"file": clean(each.file), "line": str(each.line)}
        case = ElementTree.SubElement(
            suite, "testcase", {"classname": suite_name, "name": clean(name)} | where
        )
        tag = {"error": "failure", "skipped": "skipped"}.get(each.level, "system-out")
        if tag == "system-out":
            headline = {}
        else:
            headline = {"message": clean(each.message.partition("\n")[0])}
        ElementTree.SubElement(case, tag, headline).text = clean(each.message)
    ElementTree.indent(suites)
    return str(ElementTree.tostring(suites, encoding="us-ascii", xml_declaration=True), "ascii")
