"""Secrets of many shapes are planted in each source, and none may be in what gk commits or posts."""

import base64
import gzip
import json
import random
import re
import string
from urllib.parse import quote

import pytest

from tests.execute.stage import Stage, serve_forge
from tests.github.forge import Api, pull_request

ALPHANUMERIC = string.ascii_letters + string.digits
SOURCES = ("environment", "env file", "nested env file", "input", "shape")
LEAKING_TESTS = """\
import pytest

@pytest.mark.parametrize("line", {lines!r})
def test_fails(line):
    raise ValueError(line)
"""


class Planted:
    """Made-up secrets. Each has a random core, and a trace of that core anywhere is a leak."""

    def __init__(self, repo, monkeypatch, seed, sources):
        self.repo = repo
        self.chance = random.Random(seed)
        self.cores = {}
        self.printed = []
        self.inputs = {}
        repo.write(".gitignore", ".env\n*.env\n")
        for source in sources:
            if source == "shape":
                self._plant_shapes()
                continue
            variables = self._variables(source)
            lines = "".join(f"{name}='{value}'\n" for name, value in variables.items())
            if source == "environment":
                for name, value in variables.items():
                    monkeypatch.setenv(name, value)
            elif source == "input":
                self.inputs = {name.lower(): value for name, value in variables.items()}
            else:
                repo.write(".env" if source == "env file" else "src/local.env", lines)
        self.chance.shuffle(self.printed)
        self.text = "\n".join(self.printed)
        self.file = repo.write("../printed.txt", self.text + "\n")

    def core(self, what, alphabet=ALPHANUMERIC, length=24):
        core = "".join(self.chance.choices(alphabet, k=length))
        self.cores[core] = what
        return core

    def _variables(self, source):
        prefix = f"V{SOURCES.index(source)}"
        password = f'{self.core(source, length=10)} &"/é{self.core(source, length=10)}'
        token = self.token = self.core(source)
        in_url = self.core(source, "0123456789abcdef", 32)
        login = self.core(source, length=12)
        lines = [self.core(source), self.core(source)]
        word = self.core(source, "aeiou", 12)
        self.printed.append(word)
        self.printed += [password, quote(password), json.dumps(password), token, in_url, login, *lines]
        self.printed += [f"{token[:9]}\x1b[1m{token[9:]}", base64.b64encode(token.encode()).decode()]
        return {
            f"{prefix}_PASSWORD": password,
            f"{prefix}_DB_PASS": word,
            f"{prefix}_MAILER": token,
            f"{prefix}_RPC": f"https://node.example/v3/{in_url}",
            f"{prefix}_DATABASE": f"postgres://app:{login}@db.example/app",
            f"{prefix}_SIGNING_KEY": "\n".join(lines),
        }

    def _plant_shapes(self):
        shapes = ("ghp_{}", "sk-ant-{}", "API_KEY={}", '"password": "{}"', "redis://:{}@db", "Bearer {}")
        shapes += (
            "https://host.example/?token={}",
            "-----BEGIN PRIVATE KEY-----\n{}\n-----END PRIVATE KEY-----",
        )
        self.printed += [shape.format(self.core(shape)) for shape in shapes]

    @property
    def declared_inputs(self):
        return {name: {"type": "string"} for name in self.inputs}

    @property
    def input_options(self):
        return [f"--input={name}={value}" for name, value in self.inputs.items()]

    def assert_not_in(self, text):
        """File names are in lower case and cut short, so eight characters in any case count."""
        text = text.lower()
        leaks = []
        for core, what in self.cores.items():
            traces = (core[:8], core[-8:], base64.b64encode(core.encode()).decode()[:10])
            found = re.search("|".join(re.escape(trace.lower()) for trace in traces), text)
            if found:
                leaks.append(f"{what}: {text[max(0, found.start() - 60) : found.end()]!r}")
        assert not leaks, "\n".join(leaks)

    def assert_not_committed(self):
        """In any file, file name or commit message, on any branch, at any time."""
        self.repo.commit()
        history = self.repo.git("log", "--all", "--patch", "--text", "-m", "--format=%B%n%D")
        assert "***" in history, "nothing that held a secret was written"
        self.assert_not_in(history.replace("\0", ""))


@pytest.fixture(params=[1, 2])
def plant(request, repo, monkeypatch):
    return lambda sources=SOURCES: Planted(repo, monkeypatch, request.param, sources)


@pytest.fixture
def stage(repo, tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / "state"))
    return Stage(repo, tmp_path / "agent")


def start_run(stage, planted, nodes, **fields):
    stage.graph(nodes, inputs=planted.declared_inputs, **fields)
    stage.repo.gk("run", "start", *planted.input_options)


def test_attached_evidence(repo, stage, plant):
    planted = plant()
    start_run(stage, planted, {"work": {"evidence": ["report"]}}, keys=["report"])
    for data in (planted.text.encode(), planted.text.encode("utf-16"), json.dumps(planted.printed).encode()):
        assert "masked in the note: " in repo.add("report", data, "--note", planted.text)
    named = repo.write(f"../{planted.token}.txt", "nothing secret")
    repo.gk("evidence", "add", named, "--key", "report")
    inside = repo.write(named.name, "nothing secret")
    assert repo.json("evidence", "add", inside, "--key", "report", code=1)["code"] == "SECRET_FOUND"
    repo.add("report")
    inside.unlink()
    for data in (gzip.compress(planted.text.encode()), b"\0" + planted.text.encode()):
        refused = repo.json("evidence", "add", "-", "--key", "report", stdin=data, code=1)
        assert refused["code"] == "SECRET_FOUND"
    planted.assert_not_committed()


def test_commands_that_give_evidence(repo, stage, plant):
    planted = plant()
    repo.criterion("tests", f"command: cat {planted.file}")
    start_run(stage, planted, {"work": {"evidence": ["tests", "other"]}}, keys=["tests", "other"])
    repo.gk("evidence", "run", "--key", "tests", "--note", planted.text)
    repo.gk("evidence", "run", "--key", "other", "--", f"cat <<'END'\n{planted.text}\nEND")
    repo.gk("gate", "--run", code=None)
    planted.assert_not_committed()


def test_notes(repo, stage, plant):
    planted = plant()
    start_run(stage, planted, {"work": {}})
    repo.gk("memory", "add", "-", stdin=planted.text)
    for line in planted.printed[:6]:
        repo.gk("memory", "add", f"--tag={line}", "--", line)
        repo.gk("memory", "add", f"--source={line}", f"--type={line}", "a fact")
        repo.gk("memory", "recall", "--", f"fact {line}")
    repo.gk("run", "end", "--status", "stopped")
    repo.gk("memory", "consolidate")
    planted.assert_not_committed()


def test_a_run(repo, stage, plant):
    planted = plant()
    nodes = {
        "work": {"evidence": ["report"]},
        "check": {"run": f"cat {planted.file}; exit 1", "depend_on": ["work"]},
    }
    start_run(stage, planted, nodes, keys=["report"])
    repo.gk("run", "next")
    repo.gk("run", "node", "work", "--status=ok", "--output", planted.file, f"--notes={planted.text}")
    repo.gk("run", "next")
    repo.gk("run", "end", "--status", "failed")
    planted.assert_not_committed()


def test_an_execution(stage, plant):
    planted = plant()
    say = f"cat {planted.file}"
    writes = f"{say} | gk memory add - >&2; {say} | gk evidence add - --key report >&2; echo 1 > new; {say}"
    nodes = {
        "work": {"does": writes, "evidence": ["report"]},
        "fails": {"does": f"{say}; {say} >&2; exit 1", "depend_on": ["work"]},
    }
    stage.graph(nodes, keys=["report"], inputs=planted.declared_inputs)
    stage.execute(*planted.input_options, code=1)
    assert "new" in stage.files()
    planted.assert_not_committed()


def test_the_action(repo, plant, monkeypatch):
    planted = plant(["environment", "shape"])
    planted.cores["marmalade"] = "a word under an ordinary name"
    monkeypatch.setenv("GREETING", "marmalade")
    repo.write("tests/test_leak.py", LEAKING_TESTS.format(lines=[*planted.printed, "marmalade"]))
    repo.criterion("tests", "command: python -m pytest -q -p no:cacheprovider tests")
    repo.write(".gitignore", "__pycache__/\n")
    repo.commit()
    repo.git("switch", "-qc", "topic")
    repo.write("src/new", "")
    repo.commit()
    api = Api()
    try:
        ran = pull_request(repo).run(code=1, api=api, run="true")
    finally:
        api.shutdown()
        api.server_close()
    (comment,) = api.comments
    assert "BLOCK" in comment["body"] and "test_fails" in comment["body"]
    with open(ran.outputs["report"], encoding="utf-8") as report:
        planted.assert_not_in(comment["body"] + report.read())


def test_files_that_an_agent_writes_as_evidence_or_memory(stage, plant):
    planted = plant(["env file", "shape"])
    targets = ".graphkit/evidence/report.md .graphkit/evidence/work/briefs.json .graphkit/memory/lesson.md"
    does = f"mkdir -p .graphkit/evidence/work .graphkit/memory; tee {targets} < {planted.file}"
    stage.graph({"work": {"does": does, "evidence": ["report"]}}, keys=["report"])
    stage.execute(code=None)
    planted.assert_not_committed()


def test_items_and_a_warning(repo, stage, plant):
    planted = plant(["env file"])
    start_run(stage, planted, {"work": {}})
    repo.gk("run", "next")
    items = repo.write("../items.json", json.dumps([{planted.token: planted.text}]))
    said = repo.gk("run", "node", "work", "--status=ok", "--items", items, f"--notes={planted.token}")
    planted.assert_not_committed()
    assert "masked" in said


def test_a_pull_request_of_an_execution(repo, stage, plant, tmp_path, monkeypatch):
    planted = plant(["env file", "input"])
    repo.criterion("tests", f"command: cat {planted.file}; false")
    inputs = planted.declared_inputs | {"task": {"type": "string"}}
    nodes = {"a": {"does": f"touch a.py; echo 'Add {'$'}GK_INPUT_V3_MAILER now'", "evidence": ["tests"]}}
    stage.graph(nodes, ["tests"], inputs=inputs)
    forge = serve_forge(repo, tmp_path, monkeypatch)
    stage.execute("--pr", f"--input=task=use {planted.token}", *planted.input_options, code=1)
    stage.resume("--from-node", "a", "-m", planted.text, code=1)
    planted.assert_not_in(forge.read("pulls.json"))
    planted.assert_not_committed()
