#!/usr/bin/env bash
# Installs gk for action.yml, once per job, without touching the job's own Python or PATH.
set -euo pipefail
venv="$RUNNER_TEMP/gkgate-$(printf %s "$GITHUB_ACTION_PATH" | cksum | cut -d' ' -f1)"

# -I keeps a module in the judged checkout from standing in for one of Python's.
install() {
  for python in python3 python3.1{4,3,2,1} "${RUNNER_TOOL_CACHE:-}"/Python/3.*/*/bin/python3; do
    if "$python" -I -c 'import sys, pip; sys.exit(sys.version_info < (3, 11))' 2>/dev/null; then
      "$python" -I -m venv --without-pip "$venv" # a pip of its own would nearly double the time
      "$python" -I -m pip --python "$venv/bin/python" --disable-pip-version-check \
        install -q --no-compile "$GITHUB_ACTION_PATH"
      return
    fi
  done
  echo "::error title=gk::gk needs Python 3.11 or newer, with pip: add actions/setup-python before this step"
  exit 1
}

[ -x "$venv/bin/gk" ] || install
echo "gk=$venv/bin/gk" >>"$GITHUB_OUTPUT"
