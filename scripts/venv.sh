# Sourced with the extras to install, such as "[test]". Leaves the shell at the top of the checkout.
cd "$(dirname "${BASH_SOURCE[0]}")/.."
if ! cmp -s pyproject.toml ".venv/installed$1" && ! cmp -s pyproject.toml ".venv/installed[dev]"; then
  python3 -m venv .venv
  .venv/bin/pip install -q --disable-pip-version-check -e ".$1"
  cp pyproject.toml ".venv/installed$1"
fi
export PATH="$PWD/.venv/bin:$PATH"
