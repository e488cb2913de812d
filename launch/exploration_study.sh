#!/usr/bin/env bash
# Trains the grid in exploration_study.toml into OUT and writes its report. Run it again to go on.
# Takes the sweep's other flags.
set -euo pipefail
source "$(dirname "$0")/environment.sh"
out=${OUT:-agent_log/exploration_study}
if [[ " $* " == *" --out"* ]]; then
  echo "Error: name the folder as OUT=DIR $0, not with --out." >&2
  exit 2
fi
hfo-marl sweep "$root/launch/exploration_study.toml" "$@" --out "$out"
[[ " $* " =~ \ (--dry-run|--help|-h)\  ]] || exec hfo-marl analyze "$out" --out "$out-report"
