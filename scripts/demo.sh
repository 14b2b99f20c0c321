#!/usr/bin/env bash
# Installs gk into .venv, and shows BLOCK, MERGE and a stale BLOCK in a throwaway repository.
set -euo pipefail
. "$(dirname "$0")/venv.sh" ""
export GIT_CONFIG_GLOBAL=/dev/null
export GIT_{AUTHOR,COMMITTER}_NAME=Demo GIT_{AUTHOR,COMMITTER}_EMAIL=demo@example.com

example=$(mktemp -d)
trap 'rm -rf "$example"' EXIT
cd "$example"
git init -q -b main
mkdir criteria
echo 'evidence: {required_keys: [tests]}' >graph.yaml
printf -- '---\ncommand: python3 app.py\n---\nThe app checks itself.\n' >criteria/tests.md
echo 'assert 1 + 1 == 2; print("1 passed")' >app.py
git add -A && git commit -qm 'Add the app'

# show STATUS COMMAND: run it, and stop unless it exits with STATUS.
show() {
  printf '$ %s\n' "$2"
  status=0
  eval "$2" || status=$?
  [ "$status" = "$1" ]
}

printf '# 1. graph.yaml requires `tests`, and nothing is recorded.\n'
show 1 'gk gate'
printf '\n# 2. gk runs the command and binds its result to the git tree. A commit keeps it fresh.\n'
show 0 'gk evidence run --key tests'
show 0 'git add -A && git commit -qm "Add evidence"'
show 0 'gk gate'
printf '\n# 3. The code changes, so the evidence no longer speaks for it.\n'
show 0 'echo "print(2)" >> app.py'
show 1 'gk gate'
