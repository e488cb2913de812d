#!/usr/bin/env bash
# Runs one node of a job on several. Start it on each node with the same variables and training flags:
#   NODES=2 RANKS_PER_NODE=4 HEAD=node01 launch/train_node.sh --scenario 2v0 --topology apex --run-dir agent_log/big
# Jobs that share a head node each need a name in JOB, or a HEAD_PORT. Under Slurm, the job's id is the name.
# gloo has no authentication: use it on a trusted network only.
set -euo pipefail
source "$(dirname "$0")/environment.sh"
export OMP_NUM_THREADS=${OMP_NUM_THREADS:-1}
# Or a node that comes back waits for an address that torchrun publishes only once.
export TORCH_DISABLE_SHARE_RDZV_TCP_STORE=1
# A port for each job, as the first torchrun on a port serves all that use it, and takes them along when it ends.
JOB=${JOB:-${SLURM_JOB_ID:-}}
[[ -z $JOB ]] || HEAD_PORT=${HEAD_PORT:-$((10000 + $(cksum <<<"$JOB" | cut -d' ' -f1) % 10000))}
if [[ ${NODES:?set NODES to the number of nodes} == 1 ]]; then
  meeting=(--one-machine) # which opens no port
else
  endpoint=${HEAD:?set HEAD to the name of one of the nodes}:${HEAD_PORT:-29400}
  meeting=(--nnodes="$NODES" --rdzv-backend=c10d --rdzv-endpoint="$endpoint")
fi
exec python -m hfo_marl.distributed.torchrun "${meeting[@]}" \
  --nproc_per_node="${RANKS_PER_NODE:?set RANKS_PER_NODE to a multiple of the team size}" \
  --rdzv-id="${JOB:-hfo_marl}" \
  --max-restarts="${RESTARTS:-3}" \
  -m -- hfo_marl.train "$@"
