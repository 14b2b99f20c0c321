from gkgate.cli.lazy import LazyGroup

command = LazyGroup(__name__, help="Record, list, report and prune evidence.")
