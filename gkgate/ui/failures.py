"""Any exception as the `error` of the JSON envelope."""

import logging
from typing import Any

from gkgate.base.errors import GkError

# In place of hints that name options of the command line.
_PAGE_HINTS = {
    "NO_HOST": "choose a host, or give a command of your own",
    "HOST_NOT_FOUND": "install it and log in, or choose another host",
    "MISSING_INPUT": "fill it in",
    "NO_NODES": "add one in the Edit view and save; to run only the gate, open the Verdict view",
    "RESUME_GRAPH_DRIFT": "continue with the graph as it now is in your checkout",
    "RUN_LIVE": "wait for it, or stop it",
    "RUN_NOT_READY": "continue the run first",
    "UNMERGED_WORK": "merge or push that first",
}


def failure_of(error: Exception) -> dict[str, Any]:
    if isinstance(error, OSError):
        error = GkError("IO_ERROR", f"{error.filename or 'a file'}: {error.strerror or error}")
    elif not isinstance(error, GkError):
        logging.getLogger(__name__).error("please report this", exc_info=error)
        error = GkError("INTERNAL_ERROR", f"this is a bug in gk: {error!r}", "the terminal has the details")
    return {
        "code": error.code,
        "message": error.message.replace("--pr needs", "a pull request needs"),
        "hint": _PAGE_HINTS.get(error.code, error.hint),
        "details": error.details,
    }
