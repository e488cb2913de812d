#!/usr/bin/env bash
# Trains the grid in exploration_study.toml and writes its report. Run it again to go on. Takes the sweep's flags.
set -euo pipefail
source "$(dirname "$0")/environment.sh"
out=${OUT:-agent_log/exploration_study}
hfo-marl sweep "$root/launch/exploration_study.toml" "$@" --out "$out"
exec hfo-marl analyze "$out" --out "$out-report"
