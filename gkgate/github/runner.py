"""The files through which a step talks to the runner."""

import os
from collections.abc import Mapping

_MAX_SUMMARY_BYTES = 1_000_000  # the runner drops a longer one whole


def _append(variable: str, data: bytes) -> None:
    if path := os.environ.get(variable):
        with open(path, "ab") as file:
            file.write(data)


def set_outputs(outputs: Mapping[str, str]) -> None:
    end = os.urandom(16).hex()
    _append(
        "GITHUB_OUTPUT",
        os.fsencode("".join(f"{name}<<{end}\n{value}\n{end}\n" for name, value in outputs.items())),
    )


def add_summary(markdown: str) -> None:
    _append(
        "GITHUB_STEP_SUMMARY", markdown.encode()[:_MAX_SUMMARY_BYTES].decode(errors="ignore").encode() + b"\n"
    )
