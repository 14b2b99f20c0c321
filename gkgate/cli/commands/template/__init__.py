from gkgate.cli.lazy import LazyGroup

command = LazyGroup(__name__, help="Keep graphs as templates, and make graphs from them.")
