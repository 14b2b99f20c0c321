"""What holding a change to the base's tests found. Every report is rendered from this."""

from typing import NamedTuple

from gkgate.runners.cases import Case


class RetiredTest(NamedTuple):
    case: Case  # as the base has it, with the reason why it does not hold
    cause: str  # what the change did to it; tests are grouped by this
    diff: tuple[str, ...] = ()


class TestReport(NamedTuple):
    passed: int = 0
    skipped: int = 0
    failed: int = 0
    failures: tuple[Case, ...] = ()  # the first of them
    added: int = 0
    retired: tuple[RetiredTest, ...] = ()

    def to_json(self) -> dict[str, object]:
        return {
            "passed": self.passed,
            "skipped": self.skipped,
            "failed": self.failed,
            "added": self.added,
            "failures": [_case_json(case) for case in self.failures],
            "retired": [
                _case_json(each.case) | {"cause": each.cause, "diff": each.diff} for each in self.retired
            ],
        }


def _case_json(case: Case) -> dict[str, object]:
    return {"id": case.id, "file": case.file, "line": case.line, "message": case.message}
