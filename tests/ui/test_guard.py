"""Who may talk to the server, and which files it touches."""

import json
import signal
import socket
import subprocess
import sys
from urllib.parse import urlsplit

import pytest

from tests.support import GK, wait_for
from tests.ui.served import Client, Refused, served

JSON = {"Content_Type": "application/json"}


@pytest.mark.parametrize(
    "path", ["/", "/api/project", "/main.js", "/wrong/", "/wrong/api/project", "/%C3%A9/"]
)
def test_nothing_is_served_without_the_token(ui, path):
    response = ui.request(path)
    assert response.status == 403
    assert ui.prefix.strip("/").encode() not in response.body


def test_each_launch_has_its_own_token(repo, ui):
    with served(repo) as (other, _):
        assert other.request(other.prefix).status == 200
        assert other.request(ui.prefix).status == 403


@pytest.mark.parametrize("host", ["example.test:{}", "127.0.0.1", "127.0.0.1:1", "localhost.example.test:{}"])
def test_another_host_name_is_refused(ui, host):
    assert ui.request(ui.prefix, Host=host.format(ui.port)).status == 403
    assert ui.request(ui.prefix, Host=f"localhost:{ui.port}").status == 200


@pytest.mark.parametrize("origin", ["http://example.test", "null", "http://127.0.0.1:1"])
def test_another_page_can_change_nothing(ui, origin):
    body = json.dumps({"file": "graph.yaml", "edits": [{"set": ["host"], "value": "codex"}]})
    assert ui.request(f"{ui.prefix}api/edit", "POST", body, Origin=origin, **JSON).status == 403
    assert ui.request(f"{ui.prefix}api/edit", "POST", body, Content_Type="text/plain").status == 415
    assert ui.request(f"{ui.prefix}api/save?file=graph.yaml").status == 404
    assert not ui.graph()["dirty"]


def test_every_answer_carries_the_policy(ui):
    for path in (ui.prefix, f"{ui.prefix}api/project", f"{ui.prefix}nothing", "/"):
        policy = ui.request(path).headers["content-security-policy"]
        assert "default-src 'none'" in policy
        assert "frame-ancestors 'none'" in policy
        assert "unsafe" not in policy


def test_the_address_for_the_browser_works_once(repo):
    with served(repo) as (ui, server):
        path = urlsplit(server.one_time_url()).path
        assert ui.request(path).headers["location"] == ui.prefix
        assert ui.request(path).status == 403


@pytest.mark.parametrize("body", ["", "[]", "[" * 100_000, '{"file": 1, "edits": []}', '{"workspace": 1}'])
def test_a_malformed_request_gets_an_error(ui, body):
    response = ui.request(f"{ui.prefix}api/edit", "POST", body, **JSON)
    assert json.loads(response.body)["error"]["code"] == "BAD_REQUEST"


def test_a_huge_request_is_refused_unread(ui):
    assert ui.request(f"{ui.prefix}api/edit", "POST", Content_Length=str(2**30), **JSON).status == 413


def test_no_file_outside_the_project_is_reached(repo, ui):
    outside = repo.write("../outside/secret.yaml", "metadata: {name: secret}\n")
    (repo.path / "link.yaml").symlink_to(outside)
    (repo.path / "folder").symlink_to(outside.parent)
    for file in (
        "../outside/secret.yaml",
        str(outside),
        "link.yaml",
        "folder/secret.yaml",
        "folder/new.yaml",
        "a\0.yaml",
    ):
        for call in ("graph", "verdict", "run_form"):
            with pytest.raises(Refused, match="PATH_OUTSIDE_PROJECT"):
                ui.read(call, file=file)
        with pytest.raises(Refused, match="PATH_OUTSIDE_PROJECT"):
            ui.change("start_blank", file=file)
    for file in ("src/app.py", ".git/config.yaml"):
        with pytest.raises(Refused, match="NOT_A_GRAPH"):
            ui.graph(file)
    assert ui.request(f"{ui.prefix}../server.py").status == 404
    assert ui.request(f"{ui.prefix}%2e%2e/server.py").status == 404


def test_a_file_that_becomes_a_link_is_not_saved_through(repo, ui):
    ui.edit({"set": ["host"], "value": "codex"})
    outside = repo.write("../other.yaml", repo.read("graph.yaml"))
    (repo.path / "graph.yaml").unlink()
    (repo.path / "graph.yaml").symlink_to(outside)
    with pytest.raises(Refused, match="PATH_OUTSIDE_PROJECT"):
        ui.do("save")
    assert "codex" not in outside.read_text()


def test_a_run_that_links_out_of_the_project_is_not_read(repo, ui):
    run = repo.json("run", "start")["id"]
    snapshot = repo.path / ".graphkit/runs" / run / "graph.snapshot.yaml"
    snapshot.unlink()
    snapshot.symlink_to(repo.write("../secret.yaml", "password: hunter2\n"))
    assert ui.read("runs") == []
    with pytest.raises(Refused, match="PATH_OUTSIDE_PROJECT"):
        ui.read("run_scene", id=run)


def test_a_note_that_links_out_of_the_project_is_not_found(repo, ui):
    repo.gk("memory", "add", "The password is hunter2.")
    (note,) = (repo.path / ".graphkit/memory").rglob("*password*.md")
    note.symlink_to(note.rename(repo.path.parent / "note.md"))
    assert ui.read("memory", query="password") == []


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_gk_ui_prints_its_address_opens_a_browser_and_ends_quietly(repo, monkeypatch, ending):
    opened = repo.path.parent / "opened"
    browser = repo.write("../browser", f'#!/bin/sh\necho "$1" > {opened}.new && mv {opened}.new {opened}\n')
    browser.chmod(0o755)
    monkeypatch.setenv("BROWSER", str(browser))
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([GK, "ui"], cwd=repo.path, **pipes) as server:
        try:
            ui = Client(server.stdout.readline().strip())
            assert ui.url.startswith("http://127.0.0.1:")
            wait_for(opened.exists)
            assert ui.prefix not in opened.read_text()
            assert ui.request(urlsplit(opened.read_text().strip()).path).headers["location"] == ui.prefix
        finally:
            server.send_signal(ending)
        assert (server.communicate()[1], server.returncode) == ("", 0)
    assert repo.git("status", "--porcelain") == ""


def test_a_taken_port_is_named(repo):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"cannot listen on port {port}" in repo.gk("ui", "--no-open", "--port", port, code=1)


def test_without_the_extra_it_says_what_to_install(repo, monkeypatch):
    monkeypatch.setitem(sys.modules, "uvicorn", None)
    assert ".[ui]" in repo.gk("ui", code=1)
