import os
import tempfile

import pytest


@pytest.fixture(autouse=True)
def pool(tmp_path, monkeypatch):
    """Where this test's scratch checkouts go."""
    (tmp_path / "tmp").mkdir()
    monkeypatch.setenv("TMPDIR", str(tmp_path / "tmp"))
    monkeypatch.setattr(tempfile, "tempdir", None)
    return tmp_path / f"tmp/gk-scratch-{os.getuid()}"
