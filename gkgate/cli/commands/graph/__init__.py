from gkgate.cli.lazy import LazyGroup

command = LazyGroup(__name__, help="Create, inspect and draw graphs.")
