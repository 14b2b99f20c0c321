"""Runs: the scheduler that decides each step, and the ledger that remembers them."""
