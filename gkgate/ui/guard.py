"""The door. This server starts agents, so only the page that it served itself may come in."""

import secrets

from starlette.datastructures import Headers, MutableHeaders
from starlette.responses import PlainTextResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from gkgate.base.files import MIB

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
    """The token is the first part of every path. A cookie would also be sent to other ports' servers."""

    def __init__(self, app: ASGIApp, port: int, token: str) -> None:
        self._app, self._token = app, token
        suffixes = [f":{port}", *([""] if port == 80 else [])]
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
