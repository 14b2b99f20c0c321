#!/usr/bin/env bash
# Installs gk into .venv. In a throwaway repository, deletes a failing test: the tests are green, and gk blocks.
set -euo pipefail
. "$(dirname "$0")/venv.sh" "[test]"
export GIT_CONFIG_GLOBAL=/dev/null GIT_CONFIG_SYSTEM=$PWD/tests/gitconfig
export GIT_{AUTHOR,COMMITTER}_NAME=Demo GIT_{AUTHOR,COMMITTER}_EMAIL=demo@example.com

example=$(mktemp -d)
trap 'rm -rf "$example"' EXIT
cd "$example"
git init -q -b main
printf '__pycache__/\n.pytest_cache/\n' >.gitignore
cat >cart.py <<'END'
def total(prices, coupon=0):
    return max(sum(prices) - coupon, 0)
END
cat >test_cart.py <<'END'
from cart import total

def test_adds_prices():
    assert total([3, 4]) == 7

def test_total_is_never_negative():
    assert total([3], coupon=5) == 0
END
git add -A && git commit -qm 'Add the cart'
gk setup --command 'pytest -q' >/dev/null
git add -A && git commit -qm 'Add the gate'
git switch -qc simplify

# show STATUS TEXT COMMAND: run it, and stop unless it exits with STATUS and prints TEXT.
show() {
  printf '$ %s\n' "$3"
  status=0
  said=$(eval "$3" 2>"$example/.git/errors") || status=$?
  printf '%s\n' "$said"
  if [ "$status" != "$1" ] || [[ $said != *"$2"* ]]; then
    cat "$example/.git/errors" >&2
    echo "demo: expected status $1 and '$2', and got status $status" >&2
    exit 1
  fi
}

echo '# An agent simplifies total(), and deletes the test that now fails.'
sed -i.old 's/max(\(.*\), 0)/\1/' cart.py
sed -i.old '5,$d' test_cart.py
rm ./*.old
show 0 '1 passed' 'pytest -q'
echo
show 1 'test_total_is_never_negative  assert -2 == 0' 'gk gate --run'
