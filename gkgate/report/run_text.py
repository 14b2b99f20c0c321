"""Runs as text."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

from click import style

from gkgate.base.errors import counted
from gkgate.report.terminal import printable, table

if TYPE_CHECKING:
    from gkgate.run.run_verdict import RunVerdict
    from gkgate.run.schedule.scheduler import Steps

_COLOURS = {
    **dict.fromkeys(("ok", "done", "merged", "landed", "MERGE"), "green"),
    **dict.fromkeys(("fail", "failed", "blocked", "unreadable", "BLOCK"), "red"),
    **dict.fromkeys(("ready", "running", "active"), "cyan"),
    "waiting": "yellow",
}

_ANSWER_WITH = "answer with: gk run approve [--answer TEXT] [--reject]"


def _word(word: str) -> str:
    return style(printable(word), fg=_COLOURS.get(word))


def _lines(text: str) -> str:
    return printable(text, keep_lines=True)


def steps_text(steps: "Steps", dispatches: Sequence[Mapping[str, Any]]) -> str:
    if not dispatches:
        then = ""
        if steps.status == "failed":
            then = "\nnext: gk run end, then gk run resume"
        return f"{_word(steps.status)}: {_lines(steps.reason)}{then}"
    blocks = []
    for each in dispatches:
        bound = ", ".join(f"{key} {each[key]}" for key in ("agent", "model") if each[key])
        prompt = "\n".join(f"  | {line}".rstrip() for line in _lines(each["prompt"]).split("\n"))
        title = f"{_word('ready')} {style(printable(each['id']), bold=True)}  {printable(bound)}".rstrip()
        blocks.append(f"{title}\n{prompt}\n  save the reply, then: {printable(each['report'])}")
    return "\n\n".join(blocks)


def line_text(line: Mapping[str, Any]) -> str:
    said = f" ({printable(line['result'])})" if line.get("result") else ""
    check = ""
    if line.get("retry"):
        check = f": {printable(line['output'].splitlines()[0])}"
    return f"recorded {printable(line.get('dispatch') or line['node'])} {_word(line['status'])}{said}{check}"


def run_text(facts: Mapping[str, Any], execution: Mapping[str, Any] | None, is_for_person: bool) -> str:
    """`execution` is the row of the one that the run belongs to."""
    if facts["ended"]:
        state = f"ended as {_word(facts['ended'])}"
    else:
        state = _word(facts["state"])
    if execution:
        state = _word(execution["stage"])
        facts = {**facts, "id": execution["id"], "tokens": 0, "cost_usd": 0, "resumes_chain": []}
    lines = [f"{style(facts['id'], bold=True)}  {printable(facts['graph_path'])}  {state}"]
    parents = facts["resumes_chain"][1:]
    if parents:
        lines.append(printable(f"resumes {' <- '.join(parents)}"))
    rows = [("", printable(node["id"]), _word(node["state"]), _history(node)) for node in facts["nodes"]]
    lines += table(rows)
    spent = [_spent(facts)] if _spent(facts) else []
    if facts["advisor_events"]:
        spent.insert(0, counted(facts["advisor_events"], "advisor call"))
    if spent:
        lines.append(", ".join(spent))
    if facts["state"] == "failed":
        lines.append(_lines(facts["reason"]))
    lines += [f"{printable(each['node'])} asks: {_lines(each['question'])}" for each in facts["approvals"]]
    if execution:
        lines += ["", _execution_text(execution, is_for_person)]
    elif facts["approvals"]:
        lines.append(_ANSWER_WITH)
    return "\n".join(lines)


def _history(node: Mapping[str, Any]) -> str:
    said = [(node["result"] or "")[:60]]
    if node["routed_to"]:
        said[0] += f" -> {node['routed_to']}"
    if node["rounds"] > 1:
        said.append(counted(node["rounds"], "round"))
    elif node["runs"] > 1:
        said.append(f"started {node['runs']} times")
    return printable(", ".join(filter(None, said)).strip())


def coverage_text(verdict: "RunVerdict", is_for_person: bool) -> str:
    rows = [
        ("", printable(each.key), _word(each.state), each.freshness if each.state == "ok" else "")
        for each in verdict.gate.keys
    ]
    lines = [f"evidence: {_word(verdict.gate.word)}", *table(rows)]
    lines += [f"the run: {_word('BLOCK')}, {printable(each)}" for each in verdict.objections]
    if verdict.waits_for_a_person and verdict.questions:
        lines += [printable(f"to accept: {each.text}") for each in verdict.questions]
        lines.append(_ANSWER_WITH if is_for_person else "a person must accept this: tell the user")
    return "\n".join(lines)


def next_steps(row: Mapping[str, Any], is_for_person: bool = False) -> list[tuple[str, str]]:
    """What the user can do with an execution now."""
    run_id, stage = row["id"], row["stage"]
    resume = f"gk execute --resume {run_id}"
    if stage == "running":
        return [("watch", f"gk run logs -f {run_id}"), ("stop", f"gk run stop {run_id}")]
    if stage in ("landed", "unreadable"):
        return [("remove", f"gk run rm {run_id}")]
    if stage in ("accepted", "edited"):
        return [("take it", f"gk run land {run_id}"), ("or gate it", resume)]
    if stage == "ready":
        if row["pull_request"]:
            return []
        return [("take it", f"gk run land {run_id}")]
    if row["questions"] and not is_for_person:  # an agent is never told how to accept
        return [("answer", "a person must accept this: tell the user")]
    if stage == "waiting":
        report = [("report", f"gk status {run_id}")] if row["questions"] else []
        return [*report, ("answer", f"gk run approve {run_id} [--answer TEXT] [--reject]"), ("go on", resume)]
    steps = [("go on", f"{resume} [--message TEXT]")]
    if stage in ("failed", "blocked"):
        steps.append(
            ("", "that takes in your changes to the graph, your new commits, and edits in the worktree")
        )
    return steps


def _execution_text(row: Mapping[str, Any], is_for_person: bool) -> str:
    facts = [("task", row["task"]), ("started", _moment(row["started_at"])), ("spent", _spent(row))]
    if row["stage"] in ("blocked", "waiting", "accepted", "ready"):
        facts.append(("why", "" if row["questions"] else row["reason"]))
    facts += [("to accept", question) for question in row["questions"]]
    facts += [("at work", _at_work(each)) for each in row["progress"]]
    facts += [("branch", row["branch"]), ("worktree", row["folder"]), ("pull request", row["pull_request"])]
    rows = [(name, printable(text)) for name, text in [*facts, *next_steps(row, is_for_person)] if text]
    return "\n".join(table(rows))


def _moment(stamp: str) -> str:
    return f"{stamp[:16].replace('T', ' ')} UTC"


def _spent(row: Mapping[str, Any]) -> str:
    spent = []
    if row["tokens"]:
        spent.append(counted(row["tokens"], "token"))
    if row["cost_usd"]:
        spent.append(f"${row['cost_usd']:.2f}")
    return ", ".join(spent)


def _at_work(progress: Mapping[str, str]) -> str:
    return f"{progress['job']}: {progress['summary']}".removesuffix(": ")


def _cut(text: str, length: int) -> str:
    line = " ".join(text.split())
    return printable(line if len(line) <= length else f"{line[: length - 1]}…")


def _known_as(run: Mapping[str, Any]) -> str:
    """An execution keeps the id of its first run."""
    is_landed = run["stage"] == "landed" and "resumes_chain" in run
    return printable(run["resumes_chain"][-1] if is_landed else run["id"])


def runs_text(runs: Sequence[Mapping[str, Any]], older: int = 0) -> str:
    """A run that another one resumes is part of that one."""
    if not runs:
        return "there are no runs yet"
    rows = [["run", "status", "cost", "task", "now"]]
    for run in runs:
        if "resumed_by" in run:
            continue
        cost = f"${run['cost_usd']:.2f}" if run["cost_usd"] else _spent(run)
        now = "; ".join(map(_at_work, run.get("progress", ()))) or run.get("reason") or ""
        task = _cut(run["task"] or str(run["graph"] or ""), 40)
        rows.append(
            [_known_as(run), _word(str(run["stage"])), cost, task, run.get("pull_request") or _cut(now, 60)]
        )
    used = [place for place in range(len(rows[0])) if any(row[place] for row in rows[1:])]
    lines = table([[row[place] for place in used] for row in rows])
    if older:
        lines.append(f"and {counted(older, 'older run')}: --all lists them")
    return "\n".join(lines)
