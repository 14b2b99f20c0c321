import json
import shutil
import subprocess
from pathlib import Path

import pytest

needs_node = pytest.mark.skipif(not shutil.which("node"), reason="Node is not installed")


def under_node(cases):
    """Each case is a script, its args, and [label, answer] pairs in the order that the agents finish."""
    host = Path(__file__).with_name("host.mjs")
    done = subprocess.run(
        ["node", host], input=json.dumps(cases), capture_output=True, text=True, timeout=300
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)
