"""What `gk execute` would do, and what it did, as text."""

from collections.abc import Mapping
from typing import Any

from click import style

from gkgate.base.errors import some
from gkgate.report.run_text import next_steps
from gkgate.report.scorecard import scorecard_text
from gkgate.report.terminal import printable, table
from gkgate.run.run_verdict import RunVerdict

_REASON_LINES = 30


def rehearsal_text(facts: Mapping[str, Any]) -> str:
    rows = [("node", "runs", "after", "checks")]
    for node in facts["nodes"]:
        agent = " ".join(filter(None, (node["host"], node["agent"], node["model"])))
        checks = list(node["check"] or ())
        if node["smoke"]:
            checks.append(f"smoke {node['smoke']['command']}")
        after = list(node["depend_on"])
        if node["only_if_routed"]:
            after.append("a route")
        rows.append((node["id"], agent or f"$ {node['command']}", ", ".join(after), "; ".join(checks)))
    lines = [printable(f"setup: {command}") for command in facts["setup"]]
    lines += table([[printable(cell) for cell in row] for row in rows])
    if facts["left_out"]:
        lines.append(printable(f"uncommitted, so not part of the run: {some(facts['left_out'])}"))
    return "\n".join([*lines, "a dry run: nothing was started or written"])


def verdict_text(verdict: RunVerdict) -> str:
    """The scorecard. Its last line is the run's answer, which may be BLOCK where the gate alone is not."""
    # A key's fix is for a checkout, not for a run's branch.
    keys = [each._replace(fix="") for each in verdict.gate.keys]
    text = scorecard_text(verdict.gate._replace(keys=keys))
    if not verdict.objections:
        return text
    above = text.rpartition("\n")[0]
    return f"{above}\n{style('BLOCK', fg='red', bold=True)}  {printable(verdict.reason)}".lstrip("\n")


def ending_text(facts: Mapping[str, Any], verdict: RunVerdict | None, is_for_person: bool) -> str:
    status = facts["status"]
    lines = [""]
    if verdict:
        lines.append(verdict_text(verdict))
    elif status in ("failed", "blocked"):
        reason = printable(facts["reason"], keep_lines=True).split("\n")
        if len(reason) <= _REASON_LINES:
            shown = reason
        else:
            shown = [reason[0], "...", *reason[-_REASON_LINES:]]
        lines.append(f"{style(status.upper(), fg='red', bold=True)}  " + "\n".join(shown))
    elif status == "stopped":
        lines.append(style("STOPPED", fg="yellow", bold=True))
    for each in facts["approvals"]:
        question = printable(f"{each['node']} asks: {each['question']}", keep_lines=True)
        lines.append(f"{style('WAITING', fg='yellow', bold=True)}  {question}")
    rows = [("branch", facts["branch"]), ("worktree", facts["folder"])]
    rows += [("unmerged", name) for name in facts["unmerged"]]
    if facts["pull_request"]:
        rows.append(("pull request", facts["pull_request"]))
    rows += next_steps(facts, is_for_person)
    return "\n".join([*lines, "", *table([(style(name, dim=True), printable(text)) for name, text in rows])])
