"""The executor: runs a graph through the user's own agent host, on a branch of its own."""

__all__ = [
    "acceptance",
    "agent",
    "control",
    "execution",
    "executor",
    "final_gate",
    "landing",
    "listing",
    "local_files",
    "logs",
    "picking_up",
    "transcript",
]
