"""The executor: runs a graph through the user's own agent host, on a branch of its own."""
