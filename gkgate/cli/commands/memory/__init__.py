from gkgate.cli.lazy import LazyGroup

command = LazyGroup(__name__, help="Keep, recall and consolidate the project's notes.")
