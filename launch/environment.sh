# Sourced by the other scripts: makes .venv if it is missing or out of date, and puts it first on the PATH.
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
venv=$root/.venv
wanted=$(cat "$root/pyproject.toml" "$root/constraints.txt" | cksum)
if [[ $(cat "$venv/installed" 2>/dev/null) != "$wanted $root" ]]; then
  echo "Setting up $venv. This happens once." >&2
  "${PYTHON:-python3}" -c 'import sys; sys.exit(0 if (3, 11) <= sys.version_info < (3, 15) else "hfo_marl needs Python 3.11 to 3.14: set PYTHON to one.")'
  "${PYTHON:-python3}" -m venv "$venv"
  "$venv/bin/python" -m pip install --quiet --constraint "$root/constraints.txt" --editable "$root[dev,games,atari,minari,slurm]" >&2
  echo "$wanted $root" >"$venv/installed"
fi
export PATH=$venv/bin:$PATH
