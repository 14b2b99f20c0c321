"""Any exception as the `error` of the JSON envelope."""

import logging
from typing import Any

from gkgate.base.errors import GkError


def failure_of(error: Exception) -> dict[str, Any]:
    if isinstance(error, OSError):
        error = GkError("IO_ERROR", f"{error.filename or 'a file'}: {error.strerror or error}")
    elif not isinstance(error, GkError):
        logging.getLogger(__name__).error("please report this", exc_info=error)
        error = GkError("INTERNAL_ERROR", f"this is a bug in gk: {error!r}", "the terminal has the details")
    return {"code": error.code, "message": error.message, "hint": error.hint, "details": error.details}
