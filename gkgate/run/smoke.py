"""A node's `smoke`: start its server, wait for the expected answer, and stop it."""

import http.client
import socket
import time
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event
from urllib.parse import quote

from gkgate.base.files import MIB
from gkgate.base.processes import run_command
from gkgate.graph.model import Smoke
from gkgate.masking import Masker

_LOOPBACK = "127.0.0.1"
_PAUSE_SECONDS = 0.05
_PATIENCE_SECONDS = 10  # for one request: a development server compiles a page when it is first asked for


def smoke_fault(smoke: Smoke, root: Path, env: Mapping[str, str], stop: Event) -> str:
    """Why the server did not answer as it should; empty if it did."""
    with socket.create_server((_LOOPBACK, 0)) as probe:
        port = probe.getsockname()[1]
    env = {**env, "HOST": _LOOPBACK, "PORT": str(port)}
    deadline, enough = time.monotonic() + smoke["timeout"], Event()
    fault = "nothing answered"
    with ThreadPoolExecutor(1) as pool:
        server = pool.submit(run_command, smoke["command"], root, smoke["timeout"], env=env, stop=enough)
        try:
            while fault and not server.done() and not stop.wait(_PAUSE_SECONDS):
                seen = _request(smoke, port, deadline, stop)
                fault = fault if seen is None else seen
        finally:
            enough.set()
    if not fault:
        return ""
    ran = server.result()
    how = f"within {smoke['timeout']:g} s" if ran.timed_out or ran.stopped else f"before it exited {ran.exit}"
    said = ran.output.masked(Masker(root).mask)
    return f"The server `{smoke['command']}` did not answer {smoke['path']} {how}: {fault}.\n\n{said}".strip()


def _request(smoke: Smoke, port: int, deadline: float, stop: Event) -> str | None:
    """What is wrong with the answer, or None if there is none yet. No proxy or redirect is followed."""
    connection = http.client.HTTPConnection(_LOOPBACK, port, timeout=_PATIENCE_SECONDS)
    wanted, body = smoke.get("expect", "").encode(), b""
    try:
        connection.request("GET", quote(smoke["path"], safe="/?&=%:@+,;"))
        answer = connection.getresponse()
        while wanted not in body and len(body) < 4 * MIB:
            if time.monotonic() > deadline or stop.is_set():
                return None
            if not (chunk := answer.read1(MIB)):
                break
            body += chunk
    except (OSError, http.client.HTTPException):
        return None
    finally:
        connection.close()
    if answer.status != smoke.get("status", answer.status if answer.status in range(200, 300) else None):
        return f"the status was {answer.status}, not {smoke.get('status', '2xx')}"
    shown = body[:300].decode(errors="replace")
    return "" if wanted in body else f"the answer lacks '{smoke['expect']}'; it begins: {shown}"
