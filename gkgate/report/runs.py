"""Runs as text."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from click import style

from gkgate.base.errors import counted
from gkgate.report.terminal import printable, table

if TYPE_CHECKING:
    from gkgate.evidence.verdict import Verdict
    from gkgate.run.schedule.scheduler import Steps

_COLOURS = {
    **dict.fromkeys(("ok", "done", "merged", "MERGE"), "green"),
    **dict.fromkeys(("fail", "failed", "blocked", "unreadable", "BLOCK"), "red"),
    **dict.fromkeys(("ready", "running", "active"), "cyan"),
    "waiting": "yellow",
}


def _word(word: str) -> str:
    return style(printable(word), fg=_COLOURS.get(word))


def _lines(text: str) -> str:
    return printable(text, keep_lines=True)


def _question(node: str, question: str) -> str:
    return (
        f"{printable(node)} asks: {_lines(question)}\nanswer with: gk run approve [--answer TEXT | --reject]"
    )


def steps_text(steps: "Steps", dispatches: Sequence[Mapping[str, Any]]) -> str:
    if steps.approvals:
        return "\n\n".join(_question(each["node"], each["prompt"]) for each in steps.approvals)
    if not dispatches:
        then = {
            "done": "\nnext: gk gate, then gk run end",
            "failed": "\nnext: gk run end, then gk run resume",
        }
        return f"{_word(steps.status)}: {_lines(steps.reason)}{then.get(steps.status, '')}"
    blocks = []
    for each in dispatches:
        bound = ", ".join(f"{key} {each[key]}" for key in ("agent", "model") if each[key])
        prompt = "\n".join(f"  | {line}".rstrip() for line in _lines(each["prompt"]).split("\n"))
        title = f"{_word('ready')} {style(printable(each['id']), bold=True)}  {printable(bound)}".rstrip()
        blocks.append(f"{title}\n{prompt}\n  save the reply, then: {printable(each['report'])}")
    return "\n\n".join(blocks)


def line_text(line: Mapping[str, Any]) -> str:
    said = f" ({printable(line['result'])})" if line.get("result") else ""
    check = f": {printable(line['output'].splitlines()[0])}" if line.get("retry") else ""
    return f"recorded {printable(line.get('dispatch') or line['node'])} {_word(line['status'])}{said}{check}"


def run_text(facts: Mapping[str, Any]) -> str:
    state = f"ended as {_word(facts['ended'])}" if facts["ended"] else _word(facts["state"])
    lines = [f"{style(facts['id'], bold=True)}  {printable(facts['graph_path'])}  {state}"]
    parents = facts["resumes_chain"][1:]
    if parents:
        lines.append(printable(f"resumes {' <- '.join(parents)}"))
    rows = [("", printable(node["id"]), _word(node["state"]), _history(node)) for node in facts["nodes"]]
    lines += table(rows)
    spent = []
    if facts["advisor_events"]:
        spent.append(counted(facts["advisor_events"], "advisor call"))
    if facts["tokens"]:
        spent.append(counted(facts["tokens"], "token"))
    if facts["cost_usd"]:
        spent.append(f"${facts['cost_usd']:.2f}")
    if spent:
        lines.append(", ".join(spent))
    if facts["state"] == "failed":
        lines.append(_lines(facts["reason"]))
    return "\n".join([*lines, *(_question(**each) for each in facts["approvals"])])


def _history(node: Mapping[str, Any]) -> str:
    said = [(node["result"] or "")[:60]]
    if node["routed_to"]:
        said[0] += f" -> {node['routed_to']}"
    if node["rounds"] > 1:
        said.append(counted(node["rounds"], "round"))
    elif node["runs"] > 1:
        said.append(f"started {node['runs']} times")
    return printable(", ".join(filter(None, said)).strip())


def coverage_text(verdict: "Verdict") -> str:
    rows = [
        ("", printable(each.key), _word(each.state), each.freshness if each.state == "ok" else "")
        for each in verdict.keys
    ]
    return "\n".join([f"evidence: {_word(verdict.word)}", *table(rows)])


def execution_text(facts: Mapping[str, Any]) -> str:
    rows = [("gk execute", _word(facts["status"])), ("branch", facts["branch"])]
    rows += [("worktree", printable(facts["folder"]))]
    if facts["pull_request"]:
        rows.append(("pull request", printable(facts["pull_request"])))
    return "\n".join(table(rows))


def runs_text(runs: Sequence[Mapping[str, Any]]) -> str:
    places = [printable(run.get("pull_request") or run.get("branch") or "") for run in runs]
    rows = [
        (run["id"], _word(str(run["status"])), printable(str(run["graph"] or "")), place)
        for run, place in zip(runs, places, strict=True)
    ]
    header = ("run", "status", "graph", "work" if any(places) else "")
    return "\n".join(table([header, *rows])) if runs else "there are no runs yet"
