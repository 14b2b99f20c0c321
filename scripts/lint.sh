#!/usr/bin/env bash
# Installs the linters into .venv, and checks style, types and the direction of imports.
set -euo pipefail
. "$(dirname "$0")/venv.sh" "[dev]"
ruff check .
ruff format --check .
mypy
lint-imports
