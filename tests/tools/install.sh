#!/usr/bin/env bash
# Installs the programs of the `tools` and `act` tiers. Needs npm and micromamba.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
tools=${GK_TEST_TOOLS:-$HOME/.cache/gkgate-tools}
wanted=$(cat "$here/install.sh" "$here/package.json" | cksum)
[ "$(cat "$tools/installed" 2>/dev/null)" != "$wanted" ] || exit 0

mkdir -p "$tools"
cp "$here/package.json" "$tools/"
npm install --prefix "$tools" --no-audit --no-fund --no-package-lock --loglevel=error
python3 -m venv "$tools/python"
"$tools/python/bin/pip" install -q --disable-pip-version-check mdformat prek uv
rm -rf "$tools/conda"
micromamba create -q -y -p "$tools/conda" -c conda-forge act git go-nocgo >/dev/null
echo "$wanted" >"$tools/installed"
