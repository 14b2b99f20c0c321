#!/usr/bin/env bash
# Installs the linters into .venv, and checks style, types, complexity and imports.
set -euo pipefail
. "$(dirname "$0")/venv.sh" "[dev]"
ruff check .
ruff format --check .
mypy
lint-imports
