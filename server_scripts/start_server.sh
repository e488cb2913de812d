#!/usr/bin/env bash
# Starts a server in the background, and returns when it is ready. See --help.
set -euo pipefail
source "$(dirname "$0")/../launch/environment.sh"
exec python -m hfo_marl.server.detached start "$@"
