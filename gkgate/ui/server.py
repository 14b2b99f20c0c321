"""The canvas's web server, on loopback only: the static page, and `api/NAME` for each call it may make."""

import inspect
import json
import secrets
import socket
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, get_origin

import uvicorn
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from gkgate.base.errors import GkError
from gkgate.base.files import MIB
from gkgate.ui.api import drafting, editing, following, offers, steering, verdicts
from gkgate.ui.canvas import Canvas
from gkgate.ui.failures import failure_of

MAX_REQUEST_BYTES = 2 * MIB

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'; trusted-types 'none'"
)
_HEADERS = {
    "content-security-policy": _POLICY,
    "cache-control": "no-store",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",  # the address holds the token; no-referrer would blank our Origin too
    "x-content-type-options": "nosniff",
}


class Guard:
    """Rejects requests that do not come from this server's own page, because the API can start agents.

    The token is the first part of every path. A cookie would also be sent to other ports' servers.
    """

    def __init__(self, app: ASGIApp, port: int, token: str) -> None:
        self._app = app
        self._token = token
        suffixes = [f":{port}"]
        if port == 80:  # which browsers leave out
            suffixes.append("")
        self._hosts = {name + suffix for name in ("127.0.0.1", "localhost") for suffix in suffixes}
        self._ticket: str | None = None

    def issue_ticket(self) -> str:
        """Stands for the token once. A browser gets it on its command line, which other users can read."""
        self._ticket = secrets.token_urlsafe(24)
        return self._ticket

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        await (self._turned_away(scope) or self._app)(scope, receive, send_with_headers)

    def _turned_away(self, scope: Scope) -> Response | None:
        headers = Headers(scope=scope)
        host = headers.get("host", "")
        if host not in self._hosts:
            return PlainTextResponse("gk ui answers only as 127.0.0.1 or localhost, on its own port.", 403)
        if headers.get("origin", f"http://{host}") != f"http://{host}":
            return PlainTextResponse("gk ui answers only its own page.", 403)
        given = scope["path"].removeprefix("/").partition("/")[0].encode()
        if self._ticket and secrets.compare_digest(given, self._ticket.encode()):
            self._ticket = None
            return RedirectResponse(f"/{self._token}/", 303)
        if not secrets.compare_digest(given, self._token.encode()):
            return PlainTextResponse("Open the address that `gk ui` printed. It is new at each start.", 403)
        if scope["method"] == "POST":
            if headers.get("content-type", "").partition(";")[0] != "application/json":
                return PlainTextResponse("Send JSON.", 415)
            if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > MAX_REQUEST_BYTES:
                return PlainTextResponse(f"Send at most {MAX_REQUEST_BYTES} bytes, with their length.", 413)
        return None


_AREAS = (drafting, editing, following, offers, steering, verdicts)


def make_app(canvas: Canvas, token: str) -> Starlette:
    routes = [
        *(_route(canvas, call, "GET") for area in _AREAS for call in area.READS),
        *(_route(canvas, call, "POST") for area in _AREAS for call in area.CHANGES),
        Mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True)),
    ]
    return Starlette(routes=[Mount(f"/{token}", routes=routes)])


def _route(canvas: Canvas, call: Callable[..., Any], method: str) -> Route:
    async def endpoint(request: Request) -> Response:
        try:
            if method == "POST":
                given = _parsed(await request.body())
            else:
                given = dict(request.query_params)
            _check_arguments(call, given)
            tab = request.headers.get("gk-tab", "")
            result = await run_in_threadpool(call, canvas.seen_from(tab), **given)
        except Exception as error:
            failure = failure_of(error)
            status = 500 if failure["code"] == "INTERNAL_ERROR" else 400
            return _json({"status": "fail", "error": failure}, status)
        if isinstance(result, Response):
            return result
        return _json({"status": "ok", "data": result})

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


class Server:
    """Takes connections as soon as it is made, and answers them once `serve` runs. Port 0 is any free one."""

    def __init__(self, canvas: Canvas, port: int = 0) -> None:
        try:
            self._socket = socket.create_server(("127.0.0.1", port))
        except OSError as error:
            hint = "choose another with --port, or leave it out to get a free one"
            raise GkError(
                "PORT_UNAVAILABLE", f"cannot listen on port {port}: {error.strerror}", hint
            ) from None
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._canvas = canvas
        self.port = self._socket.getsockname()[1]
        token = secrets.token_urlsafe(24)
        self.url = f"http://127.0.0.1:{self.port}/{token}/"
        self._guard = Guard(make_app(canvas, token), self.port, token)
        options = uvicorn.Config(
            self._guard,
            log_level="error",
            lifespan="off",
            ws="none",
            proxy_headers=False,
            server_header=False,
        )
        self._uvicorn = uvicorn.Server(options)

    def one_time_url(self) -> str:
        return f"http://127.0.0.1:{self.port}/{self._guard.issue_ticket()}"

    def serve(self) -> None:
        """Until Ctrl-C or `stop`. Runs are processes of their own, and go on."""
        try:
            with suppress(KeyboardInterrupt):
                self._uvicorn.run([self._socket])
        finally:
            self._canvas.jobs.drop_all()

    def stop(self) -> None:
        self._uvicorn.should_exit = True
