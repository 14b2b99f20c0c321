from gkgate.cli.output import emit
from gkgate.memory.cbm.client import Result, text_of
from gkgate.report.terminal import printable


def emit_result(as_json: bool, result: Result) -> None:
    emit(as_json, result, printable(text_of(result), keep_lines=True))
