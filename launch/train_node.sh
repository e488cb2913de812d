#!/usr/bin/env bash
# Runs one node of a job on several. Start it on each node with the same variables and training flags:
#   NODES=2 RANKS_PER_NODE=4 HEAD=node01 launch/train_node.sh --scenario 2v0 --topology apex --run-dir agent_log/big
# gloo has no authentication: use it on a trusted network only.
set -euo pipefail
source "$(dirname "$0")/environment.sh"
export OMP_NUM_THREADS=${OMP_NUM_THREADS:-1}
# Or a node that comes back waits for an address that torchrun publishes only once.
export TORCH_DISABLE_SHARE_RDZV_TCP_STORE=1
exec python -m hfo_marl.quiet_torchrun \
  --nnodes="${NODES:?set NODES to the number of nodes}" \
  --nproc_per_node="${RANKS_PER_NODE:?set RANKS_PER_NODE to a multiple of the team size}" \
  --rdzv-backend=c10d \
  --rdzv-endpoint="${HEAD:?set HEAD to the name of one of the nodes}:${HEAD_PORT:-29400}" \
  --rdzv-id="${JOB:-hfo_marl}" \
  --max-restarts="${RESTARTS:-3}" \
  -m hfo_marl.train "$@"
