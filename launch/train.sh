#!/usr/bin/env bash
# Trains with one rank per agent, on the built-in simulator unless told otherwise. Takes the training flags.
set -euo pipefail
source "$(dirname "$0")/environment.sh"
exec python -m hfo_marl.training.launcher "$@"
