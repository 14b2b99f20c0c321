from gkgate.cli.lazy import LazyGroup

command = LazyGroup(__name__, help="Give an agent host gk's agents, skills, rules and hooks.")
