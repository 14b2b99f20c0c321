"""A real server on a free loopback port, and a client for it."""

import http.client
import json
import shlex
import sys
from contextlib import contextmanager
from pathlib import Path
from threading import Thread
from urllib.parse import urlencode, urlsplit

from gkgate.execute.control import stop
from gkgate.execute.execution import executions
from gkgate.ui.canvas import Canvas
from gkgate.ui.server import Server

AGENT = shlex.join([sys.executable, str(Path(__file__).with_name("agent.py"))])


class Refused(Exception):
    def __init__(self, error):
        super().__init__(f"{error['code']}: {error['message']}")


class Client:
    def __init__(self, url, tab=""):
        self.tab = tab
        self.url, self.port, self.prefix = url, urlsplit(url).port, urlsplit(url).path

    def request(self, path, method="GET", body=None, **headers):
        """The response, with its bytes as `.body`."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        connection.request(method, path, body, {name.replace("_", "-"): headers[name] for name in headers})
        response = connection.getresponse()
        response.body = response.read()
        connection.close()
        return response

    def read(self, call, /, **values):
        return _data(self.request(f"{self.prefix}api/{call}?{urlencode(values)}", Gk_Tab=self.tab))

    def change(self, call, /, **values):
        path = f"{self.prefix}api/{call}"
        headers = {"Content_Type": "application/json", "Gk_Tab": self.tab}
        return _data(self.request(path, "POST", json.dumps(values), **headers))

    def graph(self, file="graph.yaml"):
        return self.read("graph", file=file)

    def edit(self, *edits, **more):
        return self.change("edit", file="graph.yaml", edits=edits, **more)

    def do(self, call, /, **values):
        return self.change(call, file="graph.yaml", **values)


def _data(response):
    reply = json.loads(response.body)
    if reply["status"] != "ok":
        raise Refused(reply["error"])
    return reply["data"]


@contextmanager
def served(repo):
    server = Server(Canvas(repo.path, "graph.yaml"))
    thread = Thread(target=server.serve)
    thread.start()
    try:
        yield Client(server.url), server
    finally:
        server.stop()
        thread.join()
        for execution in executions(repo.path):
            if execution.is_live():
                stop(execution)
