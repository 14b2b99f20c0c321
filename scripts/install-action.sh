#!/usr/bin/env bash
# Installs gk for action.yml, once per job, without touching the job's own Python or PATH.
set -euo pipefail
venv="$RUNNER_TEMP/gkgate-$(printf %s "$GITHUB_ACTION_PATH" | cksum | cut -d' ' -f1)"
is_fit='import sys, pip; sys.exit(sys.version_info < (3, 11))'

# Every Python on PATH, since the first may be a virtual environment without pip, and then the runner's own.
pythons() {
  for python in $(type -aP python3 python3.1{5,4,3,2,1} python || true); do
    echo "$python"
    "$python" -I -c 'import sys; print(sys.base_prefix + "/bin/python3")' 2>/dev/null || true
  done
  printf '%s\n' "${RUNNER_TOOL_CACHE:-}"/Python/3.*/*/bin/python3
}

# -I keeps a module in the judged checkout from standing in for one of Python's.
install() {
  local IFS=$'\n'
  for python in python3 $(python3 -I -c "$is_fit" 2>/dev/null || pythons); do
    if "$python" -I -c "$is_fit" 2>/dev/null; then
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
