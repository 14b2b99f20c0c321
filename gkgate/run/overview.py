"""Where a run stands, as plain JSON."""

from typing import Any

from gkgate.run import ledger
from gkgate.run.history import chain
from gkgate.run.run import Run


def overview(run: Run) -> dict[str, Any]:
    """Where a run stands, as `gk run status --json` gives it."""
    ended = run.ended
    with run.held() as scheduler:
        steps = scheduler.steps()
        passed = (name for name, state in scheduler.of.items() if state.status == "ok")
        with_result = {name for name in passed if scheduler.nodes[name]["kind"] != "start"}
        nodes = [
            {
                "id": name,
                "state": state,
                "result": scheduler.of[name].outcome.get("result") if name in with_result else None,
                "routed_to": scheduler.of[name].routed_to or None,
                "runs": scheduler.of[name].runs,
                "rounds": scheduler.of[name].round,
            }
            for name, state in run.node_states().items()
        ]
        # A node counts the round that it is in; a loop group, those that it has closed.
        rounds = [
            scheduler.of[name].round + (node["kind"] == "loop")
            for name, node in scheduler.nodes.items()
            if node["rounds"] > 1 and scheduler.of[name].status in ("pending", "running")
        ]
        return {
            "id": run.id,
            "graph": run.meta["graph"],
            "graph_path": run.graph_file,
            "started_at": run.meta["started_at"],
            "ended": ended and ended["status"],
            "state": steps.status,
            "reason": steps.reason,
            "round": max([1, *rounds]),
            "nodes": nodes,
            "approvals": [{"node": each["node"], "question": each["prompt"]} for each in steps.approvals],
            "routed_steps": scheduler.routed_steps,
            "tokens": int(scheduler.spent["tokens"]),
            "cost_usd": scheduler.spent["cost_usd"],
            "advisor_events": len(ledger.advisor_calls(run.folder)),
            "resumes_chain": chain(run.root, run.meta),
        }
