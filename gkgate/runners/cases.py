"""The result of one test."""

from typing import Literal, NamedTuple

CaseOutcome = Literal["passed", "failed", "skipped"]
MESSAGE_LIMIT = 500


class Case(NamedTuple):
    id: str  # `file::name`, or the file alone for a result of the whole file; never an absolute path
    file: str  # from the project root; "" if unknown
    line: int  # where the test is defined, from 1; 0 if unknown
    outcome: CaseOutcome  # an expected failure or a todo is skipped
    message: str = ""  # the short cause of a failure or skip
    broken: bool = False  # the file could not be collected or compiled, so its tests are unknown
    skip_file: str = ""  # where the skip was raised, from the project root; "" if unknown or outside
    skip_line: int = 0
