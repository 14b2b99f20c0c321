"""`gk evidence`."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import click

from gkgate.base.errors import GkError, counted, some
from gkgate.base.files import Disk, write_generated
from gkgate.cli.groups import Group
from gkgate.cli.output import emit, json_option, warn
from gkgate.cli.signals import interruptible
from gkgate.evidence.gate import open_gate, terms_for
from gkgate.evidence.listing import list_records
from gkgate.evidence.policy import Policy, Rule, load_policy
from gkgate.evidence.prune import HELD_DAYS, prune
from gkgate.evidence.record import ending
from gkgate.evidence.recorder import Origin, Recorded, attach, command_line, run_and_record
from gkgate.evidence.signing import SigningKey
from gkgate.git.project import GRAPH_FILE, find_root, local_dir
from gkgate.git.snapshot import at_worktree
from gkgate.graph.sessions import active_session, file_stem, resolve_graph
from gkgate.masking import Masker
from gkgate.report.evidence_page import GENERATOR, report_page
from gkgate.report.evidence_report import about, exhibits, report_markdown
from gkgate.report.terminal import printable, table
from gkgate.run.active import active_run

evidence_group = Group("evidence", help="Record, list, report and prune evidence.")


graph_option = click.option(
    "--graph", metavar="FILE", help="The graph. Default: the active run's, else graph.yaml."
)


def recording_options(function: Callable[..., Any]) -> Callable[..., Any]:
    for option in (
        click.option("--sign", is_flag=True, help="Sign the record with your git SSH key."),
        graph_option,
        click.option("--note", metavar="TEXT", help="A remark to keep with the record."),
        click.option("--node", metavar="ID", help="The node that produced the evidence."),
        click.option("--key", metavar="KEY", required=True, help="The evidence key."),
    ):
        function = option(function)
    return function


def find_policy(graph: str | None, key: str | None = None) -> tuple[Path, Policy]:
    """The named graph; else the first of the run's, graph.yaml and the session's to declare `key`."""
    if graph is not None:
        root, path = resolve_graph(graph)
        return root, load_policy(Disk(root), path)
    root = find_root()
    files, run = Disk(root), active_run(root)
    paths = [run.graph_file, GRAPH_FILE] if run else [GRAPH_FILE]
    with suppress(GkError):  # a dangling pointer must not stand in the way of graph.yaml
        paths += [session.path] if (session := active_session(root)) else []
    policies = []
    for path in [path for path in paths if files.exists(path)] or [GRAPH_FILE]:
        policies.append(load_policy(files, path))
        if key is None or key in policies[-1].rules:
            return root, policies[-1]
    return root, policies[0]


def origin_of(root: Path, policy: Policy, key: str, node: str | None, note: str | None, sign: bool) -> Origin:
    """Only a node that is really at work records as its agent: `--node` alone proves nothing."""
    origin = Origin(note=note, signing_key=SigningKey(root) if sign else None, masker=Masker(root))
    run = active_run(root)
    if run:
        from gkgate.run.handouts import (
            node_at_work,  # slow to import, and most records are made outside a run
        )

        at_work = node_at_work(root, key, node)
        if at_work:
            return origin._replace(run=at_work.run, node=at_work.node, agent=at_work.agent, code=at_work.code)
    started = os.environ.get("GK_NODE")  # by `gk execute`
    written = policy.loaded.graph["nodes"].get(started or "")
    agent = written.get("agent") if written and key in written["evidence"] else None
    run_id = run.id if run else os.path.basename(os.environ.get("GK_RUN", ""))
    return origin._replace(run=run_id, node=started or node, agent=agent)


def announce(as_json: bool, rule: Rule, origin: Origin, recorded: Recorded, what: str) -> dict[str, Any]:
    """Print the warnings and, for people, what was recorded. Returns the same for programs."""
    record = recorded.record
    masked = origin.masker.mask_and_list(origin.note).found if origin.masker and origin.note else []
    warnings = [*recorded.warnings, f"masked in the note: {some(masked)}"] if masked else recorded.warnings
    for warning in warnings:
        warn(warning)
    tree = f" for tree {record['fingerprint']:.12}" if record["fingerprint"] else ""
    signed = ", signed" if "signature" in record else ""
    if not as_json:
        emit(False, None, printable(f"recorded {rule.key}: {what}{tree}{signed}"))
    facts = {"key": rule.key, "outcome": record["outcome"], "fingerprint": record["fingerprint"]}
    return facts | {"record": recorded.path, "signed": "signature" in record, "warnings": warnings}


@evidence_group.command("add")
@click.argument("file", type=click.Path(allow_dash=True, readable=False))
@recording_options
@click.option(
    "--fail", is_flag=True, help="Record a rejection, which blocks until its maker approves or withdraws it."
)
@click.option(
    "--safe", is_flag=True, help="For a person: store the file as it is, though it seems to hold a secret."
)
@json_option
def add_command(
    file: str,
    key: str,
    node: str | None,
    note: str | None,
    graph: str | None,
    sign: bool,
    fail: bool,
    safe: bool,
    as_json: bool,
) -> None:
    """Attach FILE (- for standard input) as evidence for the code as it is now."""
    root, policy = find_policy(graph, key)
    rule = policy.rule(key)
    source = sys.stdin.buffer if file == "-" else Path(file)
    origin = origin_of(root, policy, key, node, note, sign)
    recorded = attach(root, rule, source, origin, passed=not fail, is_safe=safe)
    artifact = recorded.record["artifact"]
    data = announce(
        as_json, rule, origin, recorded, "a rejection" if fail else counted(artifact["bytes"], "byte")
    )
    stored = {
        "artifact": f"{key}/{artifact['file']}",
        "sha256": artifact["sha256"],
        "bytes": artifact["bytes"],
    }
    emit(as_json, data | stored, "")


_PER_KEY = 10


@evidence_group.command("list")
@click.option("--key", metavar="KEY", help="Only this key.")
@click.option(
    "--all", "everything", is_flag=True, help=f"Not just the newest {_PER_KEY} records of each key."
)
@graph_option
@json_option
def list_command(key: str | None, everything: bool, graph: str | None, as_json: bool) -> None:
    """List records, newest first, and say which match the working tree."""
    root, policy = find_policy(graph, key)
    rules = [policy.rule(key)] if key else list(policy.rules.values())
    rows, total = list_records(at_worktree(root), rules, None if everything else _PER_KEY)
    cells = [
        [
            printable(cell)
            for cell in (row.key, row.time[:19].replace("T", " "), row.outcome, row.standing, row.what)
        ]
        for row in rows
    ]
    lines = (
        table([["KEY", "TIME (UTC)", "OUTCOME", "STANDING", "EVIDENCE"], *cells])
        if rows
        else ["nothing is recorded"]
    )
    if total > len(rows):
        lines.append(f"{counted(total - len(rows), 'older record')} not shown: add --all")
    emit(as_json, {"records": [row._asdict() for row in rows], "total": total}, "\n".join(lines))


@evidence_group.command("prune")
@click.option("--dry-run", is_flag=True, help="List the files and delete nothing.")
@graph_option
@json_option
def prune_command(dry_run: bool, graph: str | None, as_json: bool) -> None:
    """Delete old runs, and old records that no longer bear on the verdict.

    Only what the default branch has held for 30 days goes. Commit the deletions on their own.
    """
    root, policy = find_policy(graph)
    pruned = prune(root, policy, dry_run)
    records = f"{counted(pruned.records, 'record')} and {counted(pruned.runs, 'run')}"
    if not pruned.files:
        text = (
            f"nothing to prune: no run or unused record has been on the default branch for {HELD_DAYS} days"
        )
    elif dry_run:
        if not as_json:  # line by line, because a year's list is megabytes long
            sys.stdout.writelines(f"{printable(file)}\n" for file in pruned.files)
        text = f"would prune {records}"
    else:
        text = f"pruned {records}; commit that as a change of its own"
    emit(
        as_json,
        {"pruned": pruned.records, "runs": pruned.runs, "files": pruned.files, "dry_run": dry_run},
        text,
    )


@evidence_group.command("report")
@click.option("--html", is_flag=True, help="Write one self-contained page to .graphkit/reports/.")
@graph_option
@json_option
def report_command(html: bool, graph: str | None, as_json: bool) -> None:
    """Show each required key's criterion with its evidence, as Markdown or HTML."""
    root, policy = find_policy(graph)
    snapshot = at_worktree(root)
    verdict = open_gate(snapshot, policy.file, terms_for(snapshot, None, True, None)).verdict()
    shown = exhibits(verdict, snapshot)
    name = policy.loaded.graph["metadata"].get("name", root.name)
    if html:
        path = local_dir(root, "reports") / f"{file_stem(name)}-evidence.html"
        page = report_page(name, verdict, shown, os.path.relpath(root, path.parent), about(root, snapshot))
        write_generated(path, page.encode(), GENERATOR)
        written = os.path.relpath(path)
        emit(as_json, {"written": written, "keys": len(shown)}, printable(f"wrote {written}"))
    else:
        text = report_markdown(name, verdict, shown, about(root, snapshot))
        emit(as_json, {"markdown": text, "views": [exhibit.to_json() for exhibit in shown]}, text)


@evidence_group.command("run", context_settings={"allow_interspersed_args": False})
@recording_options
@json_option
@click.argument("argv", metavar="[-- COMMAND...]", nargs=-1, type=click.UNPROCESSED)
def run_command(
    argv: tuple[str, ...],
    key: str,
    node: str | None,
    note: str | None,
    graph: str | None,
    sign: bool,
    as_json: bool,
) -> int:
    """Run a command from the project root and record its result.

    The default is the command of the key's criterion. A single argument is a shell line. Exits 1 if it fails.
    """
    root, policy = find_policy(graph, key)
    rule = policy.rule(policy.declared_key(key))
    if rule.each_package:
        raise GkError(
            "BAD_USAGE", f"'{rule.key}' has a command for each package", f"use gk gate --rerun --key {key}"
        )
    stream = (sys.stderr if as_json else sys.stdout).buffer
    last = b"\n"

    def show(chunk: bytes) -> None:
        nonlocal last
        last = chunk[-1:]
        with suppress(BrokenPipeError):  # `| head` must not cost the record
            stream.write(chunk)
            stream.flush()

    with interruptible():
        origin = origin_of(root, policy, key, node, note, sign)._replace(code=None)  # it runs on these files
        recorded = run_and_record(root, command_line(rule, argv), [rule], origin, on_output=show).recorded[0]
    if last != b"\n":
        show(b"\n")
    ran, passed = recorded.record["command"], recorded.record["outcome"] == "pass"
    data = announce(as_json, rule, origin, recorded, "a pass" if passed else f"a failure ({ending(ran)})")
    data |= {"command": ran["text"], "exit": ran["exit"], "timed_out": ran["timed_out"]}
    if as_json and not passed:
        raise GkError("EVIDENCE_COMMAND_FAILED", f"`{ran['text']}` {ending(ran)}", details=data)
    emit(as_json, data, "")
    return 0 if passed else 1
