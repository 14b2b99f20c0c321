"""python -m tests.bench [AREA...]. Each cases_AREA.py has `rows(folder)`, which yields harness.Row."""

import importlib
import os
import sys
import tempfile
from pathlib import Path

from tests.bench.harness import measure
from tests.support import GIT_ENVIRONMENT

AREAS = sorted(path.stem.removeprefix("cases_") for path in Path(__file__).parent.glob("cases_*.py"))


def main():
    areas = sys.argv[1:] or AREAS
    if not set(areas) <= set(AREAS):
        sys.exit(f"Usage: python -m tests.bench [AREA...]\nAreas: {', '.join(AREAS)}")
    with tempfile.TemporaryDirectory(prefix="gk-bench-") as folder:
        os.environ.update(GIT_ENVIRONMENT, HOME=folder)
        os.environ["PATH"] = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
        print("| Work | ms | Against | ms | Ratio | Target | MB |\n|---|--:|---|--:|--:|--:|--:|")
        for area in areas:
            scratch = Path(folder, area).resolve()
            scratch.mkdir()
            for row in importlib.import_module(f"tests.bench.cases_{area}").rows(scratch):
                print(measure(row), flush=True)


main()
