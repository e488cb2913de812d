#!/usr/bin/env bash
# Stops a server that start_server.sh started, with all its processes. See --help.
set -euo pipefail
source "$(dirname "$0")/../launch/environment.sh"
exec python -m hfo_marl.server.detached stop "$@"
