#!/usr/bin/env bash
# Lints, type-checks and tests. Its arguments go to pytest.
set -euo pipefail
source "$(dirname "$0")/environment.sh"
cd "$root"
ruff check .
ruff format --check .
mypy
# By file, as the tests of a file share their trained runs.
exec pytest --numprocesses=2 --dist=loadfile "$@"
