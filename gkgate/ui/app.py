"""The web application: the static page, and `api/NAME` for each function that the page may call."""

import inspect
import json
from collections.abc import Callable
from pathlib import Path
from typing import Any, get_origin

from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from gkgate.base.errors import GkError
from gkgate.ui.api import authoring, graphs, project, runs, verdicts
from gkgate.ui.canvas import Canvas
from gkgate.ui.failures import failure_of

_AREAS = (authoring, graphs, project, runs, verdicts)


def make_app(workspace: Canvas, token: str) -> Starlette:
    routes = [
        *(_route(workspace, call, "GET") for area in _AREAS for call in area.READS),
        *(_route(workspace, call, "POST") for area in _AREAS for call in area.CHANGES),
        Mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True)),
    ]
    return Starlette(routes=[Mount(f"/{token}", routes=routes)])


def _route(workspace: Canvas, call: Callable[..., Any], method: str) -> Route:
    async def endpoint(request: Request) -> Response:
        try:
            given = _parsed(await request.body()) if method == "POST" else dict(request.query_params)
            _check_arguments(call, given)
            result = await run_in_threadpool(call, workspace, **given)
        except Exception as error:
            failure = failure_of(error)
            status = 500 if failure["code"] == "INTERNAL_ERROR" else 400
            return _json({"status": "fail", "error": failure}, status)
        return result if isinstance(result, Response) else _json({"status": "ok", "data": result})

    return Route(f"/api/{call.__name__}", endpoint, methods=[method])


def _json(envelope: dict[str, Any], status: int = 200) -> Response:
    return Response(json.dumps(envelope), status, media_type="application/json")


def _parsed(body: bytes) -> Any:
    try:
        return json.loads(body)
    except (ValueError, RecursionError):
        raise GkError("BAD_REQUEST", "the request is not JSON") from None


def _check_arguments(call: Callable[..., Any], given: Any) -> None:
    """Against the function's signature, whose annotations are plain classes."""
    signature = inspect.signature(call)
    try:
        signature.bind(None, **given)
    except TypeError as error:
        raise GkError("BAD_REQUEST", f"{call.__name__}: {error}") from None
    for name, value in given.items():
        annotation = signature.parameters[name].annotation
        if not isinstance(value, get_origin(annotation) or annotation):
            raise GkError("BAD_REQUEST", f"{call.__name__}: {name} has the wrong type")
