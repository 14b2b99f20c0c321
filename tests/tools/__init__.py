"""The real programs that the `tools` tier drives. `tests/tools/install.sh` puts them in one folder."""

import os
from pathlib import Path

# Read at import, before the tests seal off the environment.
TOOLS = Path(os.environ.get("GK_TEST_TOOLS") or Path.home() / ".cache/gkgate-tools")
NODE_MODULES = TOOLS / "node_modules"


def program(name):
    """The program's path. A test that needs a missing one fails, and does not skip."""
    for folder in (NODE_MODULES / ".bin", TOOLS / "python/bin", TOOLS / "conda/bin"):
        if (folder / name).exists():
            return str(folder / name)
    raise AssertionError(f"{name} is not in {TOOLS}: run tests/tools/install.sh")
