#!/usr/bin/env bash
# Installs gk with its test tools into .venv, and runs the tests. Arguments go to pytest.
set -euo pipefail
. "$(dirname "$0")/venv.sh" "[test]"
exec pytest -q -n auto "$@"
