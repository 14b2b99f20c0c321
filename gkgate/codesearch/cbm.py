"""Calling the CBM server's tools, over its standard input and output."""

import logging
import os
import shlex
import shutil
import tempfile
import time
from collections.abc import Awaitable, Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any, TextIO, TypeVar, cast

from gkgate.base.clock import iso
from gkgate.base.environment import clean_environment
from gkgate.base.errors import GkError
from gkgate.base.files import inside, write_atomic
from gkgate.git.project import state_dir
from gkgate.memory.notes import MEMORY_DIR

T = TypeVar("T")
ToolResult = dict[str, Any]  # MCP's CallToolResult, as JSON
CallTool = Callable[[str, dict[str, Any]], Awaitable[ToolResult]]

PROGRAM = "codebase-memory-mcp"

_GREETING_SECONDS = 15
_QUERY_SECONDS = 60
_INDEX_SECONDS = 1800
_INSTALL = f"install {PROGRAM} (https://github.com/DeusData/{PROGRAM}), or name it in CBM_CMD and CBM_ARGS"


def _unavailable(message: str, hint: str) -> GkError:
    return GkError("CBM_UNAVAILABLE", message, hint)


def _command() -> list[str]:
    """Only a program that is installed already: gk fetches nothing."""
    name = os.environ.get("CBM_CMD") or PROGRAM
    program = shutil.which(name)
    if program is None:
        raise _unavailable(f"{name} is not a program on PATH", _INSTALL)
    try:
        return [os.path.abspath(program), *shlex.split(os.environ.get("CBM_ARGS", ""))]
    except ValueError as error:
        raise _unavailable(f"CBM_ARGS cannot be read: {error}", "quote it as for a shell") from None


def _patience() -> float | None:
    text = os.environ.get("CBM_TIMEOUT")
    if text and not (text.replace(".", "", 1).isdecimal() and float(text) > 0):
        raise _unavailable(f"CBM_TIMEOUT is '{text[:40]}'", "set it to a number of seconds")
    return float(text) if text else None


def text_of(result: ToolResult) -> str:
    return "\n".join(part["text"] for part in result["content"] if part["type"] == "text")


def converse(root: Path, talk: Callable[[CallTool], Awaitable[T]]) -> T:
    """Start the server, let `talk` call its tools, and end it."""
    command = _command()
    patience = _patience()
    if find_spec("mcp") is None:
        raise _unavailable("the MCP SDK is not installed", "install gkgate with its `cbm` extra")
    import anyio  # this and mcp come with an optional extra

    for logger in ("mcp", "client"):  # the SDK logs a traceback for each line that is not JSON
        logging.getLogger(logger).addHandler(logging.NullHandler())
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        try:
            return anyio.run(_session, root, command, patience, cast(TextIO, log), talk)
        except Exception as error:
            cause: BaseException = error
            while isinstance(cause, BaseExceptionGroup):
                cause = cause.exceptions[0]
            if isinstance(cause, GkError):
                raise cause from None
            log.seek(0)
            raise _lost(command, cause, log.read()[-500:].strip()) from error


def _lost(command: list[str], cause: BaseException, said: str) -> GkError:
    name = os.path.basename(command[0])
    last_words = f"; it said:\n{said}" if said else ""
    if isinstance(cause, TimeoutError):
        hint = "check that it is an MCP server on stdio, or allow it more seconds with CBM_TIMEOUT"
        return _unavailable(f"{name} did not answer in time{last_words}", hint)
    hint = f"run `{shlex.join(command)}` to see why, or {_INSTALL}"
    return _unavailable(f"{name} gave no answer ({cause}){last_words}", hint)


async def _session(
    root: Path,
    command: list[str],
    patience: float | None,
    log: TextIO,
    talk: Callable[[CallTool], Awaitable[T]],
) -> T:
    import anyio
    from mcp import ClientSession, StdioServerParameters, stdio_client

    server = StdioServerParameters(command=command[0], args=command[1:], env=clean_environment(), cwd=root)
    async with stdio_client(server, log) as streams, ClientSession(*streams) as session:
        with anyio.fail_after(patience or _GREETING_SECONDS):
            await session.initialize()

        async def call(tool: str, arguments: dict[str, Any]) -> ToolResult:
            indexing = tool == "index_repository"
            with anyio.fail_after(patience or (_INDEX_SECONDS if indexing else _QUERY_SECONDS)):
                answer = await session.call_tool(tool, arguments)
            result: ToolResult = answer.model_dump(mode="json", by_alias=True, exclude_unset=True)
            if result.get("isError"):
                hint = "" if indexing else "if the project is not indexed, run `gk graph index`"
                raise GkError("CBM_ERROR", f"{tool} failed: {text_of(result)}", hint, {"result": result})
            return result

        return await talk(call)


def _call(root: Path, tool: str, **arguments: Any) -> ToolResult:
    return converse(root, lambda call: call(tool, arguments))


def project_of(root: Path, project: str | None) -> str:
    """Every query needs a project, and CBM takes an indexed folder's path for its name."""
    return project or str(root)


def index_code(root: Path, mode: str | None) -> ToolResult:
    return _call(root, "index_repository", repo_path=str(root), **({"mode": mode} if mode else {}))


def index_memory(root: Path, project: str) -> tuple[ToolResult, str]:
    """CBM's answer, and the time at which the indexing began."""
    folder = inside(root, MEMORY_DIR)
    started = iso(time.time())

    async def talk(call: CallTool) -> ToolResult:
        if not folder.is_dir():
            raise GkError("MEMORY_EMPTY", "there are no notes to index", "keep one with `gk memory add`")
        return await call("index_repository", {"repo_path": str(folder), "name": project})

    result = converse(root, talk)
    write_atomic(state_dir(root) / ".last-index", f"{started}\n".encode())
    return result, started


def search(root: Path, pattern: str, project: str | None) -> ToolResult:
    return _call(root, "search_graph", name_pattern=pattern, project=project_of(root, project))


def trace(root: Path, function: str, project: str | None) -> ToolResult:
    project = project_of(root, project)
    return _call(root, "trace_path", function_name=function, project=project, depth=3, direction="both")


def query(root: Path, cypher: str, project: str | None) -> ToolResult:
    return _call(root, "query_graph", query=cypher, project=project_of(root, project))
