#!/usr/bin/env bash
# Trains on upstream's server in real time, with its viewer open. Takes the training flags.
set -euo pipefail
exec "$(dirname "$0")/train.sh" --backend hfo --viewer "$@"

