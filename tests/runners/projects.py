"""Small projects, and commands run in them under `collecting`."""

from textwrap import dedent

from gkgate.base.processes import run_command
from gkgate.runners.collect import collecting


def write(root, files):
    for name, text in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(dedent(text).lstrip("\n"))


class Ran:
    def __init__(self, root, command, env=None, cwd=None, **options):
        env = env or {}
        cwd = cwd or root
        with collecting(root, cwd, command, env, **options) as self.collection:
            finished = run_command(command, cwd, 120, env=env | self.collection.env)
        self.exit = finished.exit
        self.output = finished.output.masked(str)
        print(self.output)
        self.cases = {case.id: case for case in self.collection.cases() or []}
        self.outcomes = {name: case.outcome for name, case in self.cases.items()}


def plain_output(root, command, env=None):
    return run_command(command, root, 120, env=env).output.masked(str)
