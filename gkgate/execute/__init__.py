"""The executor: runs a graph through the user's own agent host, on a branch of its own."""

__all__ = [
    "agent",
    "control",
    "execution",
    "executor",
    "final_gate",
    "landing",
    "local_files",
    "logs",
    "picking_up",
    "run_acceptance",
    "run_rows",
    "transcript",
]
