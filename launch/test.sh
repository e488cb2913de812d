#!/usr/bin/env bash
# Lints, type-checks, builds the docs' site and tests. Its arguments go to pytest.
set -euo pipefail
source "$(dirname "$0")/environment.sh"
cd "$root"
# Meanwhile on another core: the kernels that most tests need, which each worker and rank would otherwise compile.
scratch=$(mktemp -d)
trap 'kill $(jobs -p) 2>/dev/null || true; wait; rm -rf "$scratch"' EXIT
python -m compileall -q hfo_marl
python -m hfo_marl.train --scenario 2v0 --exploration RND --num-envs 16 --max-steps 16 --eval-episodes 1 \
  --run-dir "$scratch/run" >/dev/null &
ruff check .
ruff format --check .
mypy
mkdocs build --site-dir "$scratch/site"
wait $!
# By file, as the tests of a file share their trained runs.
pytest --numprocesses=2 --dist=loadfile "$@"
