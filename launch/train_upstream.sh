#!/usr/bin/env bash
# Trains on upstream's server, which HFO_HOME names. Takes the training flags.
set -euo pipefail
exec "$(dirname "$0")/train.sh" --backend hfo "$@"

