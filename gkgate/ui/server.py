"""Listening, on loopback only."""

import secrets
import socket
from contextlib import suppress

import uvicorn

from gkgate.base.errors import GkError
from gkgate.ui.app import make_app
from gkgate.ui.canvas import Canvas
from gkgate.ui.guard import Guard


class Server:
    """Takes connections as soon as it is made, and answers them once `serve` runs. Port 0 is any free one."""

    def __init__(self, workspace: Canvas, port: int = 0) -> None:
        try:
            self._socket = socket.create_server(("127.0.0.1", port))
        except OSError as error:
            hint = "choose another with --port, or leave it out to get a free one"
            raise GkError(
                "PORT_UNAVAILABLE", f"cannot listen on port {port}: {error.strerror}", hint
            ) from None
        self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._workspace, self.port = workspace, self._socket.getsockname()[1]
        token = secrets.token_urlsafe(24)
        self.url = f"http://127.0.0.1:{self.port}/{token}/"
        self._guard = Guard(make_app(workspace, token), self.port, token)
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
            self._workspace.jobs.drop_all()

    def stop(self) -> None:
        self._uvicorn.should_exit = True
