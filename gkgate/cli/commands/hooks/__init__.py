from gkgate.cli.lazy import LazyGroup

command = LazyGroup(__name__, help="Validate each commit and judge each push, with git hooks.")
