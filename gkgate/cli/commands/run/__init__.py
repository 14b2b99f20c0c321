from gkgate.cli.lazy import LazyGroup

command = LazyGroup(__name__, help="Drive a run step by step, and keep its ledger.")
