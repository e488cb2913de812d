#!/usr/bin/env bash
# An example for Slurm, to submit from the checkout: sbatch [its options] launch/slurm.sbatch [training flags]
# Run `launch/train.sh --help` once before, so that the nodes find .venv ready.
#SBATCH --job-name=hfo_marl
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=8
#SBATCH --time=04:00:00
#SBATCH --signal=B:USR1@150
#SBATCH --requeue
#SBATCH --open-mode=append
set -euo pipefail
HEAD=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | sed -n 1p)
export HEAD NODES=$SLURM_JOB_NUM_NODES RANKS_PER_NODE=$SLURM_CPUS_PER_TASK JOB=$SLURM_JOB_ID
# This script runs on the head node, where each job needs a port of its own.
export HEAD_PORT=$((10000 + SLURM_JOB_ID % 10000))
while ss --no-header --tcp --all "sport = :$HEAD_PORT" 2>/dev/null | grep -q .; do
  HEAD_PORT=$((HEAD_PORT + 1))
done
flags=(--scenario 2v0 --topology data-parallel --max-steps 1e8 "$@" --run-dir "agent_log/slurm-$SLURM_JOB_ID")
if [[ -e agent_log/slurm-$SLURM_JOB_ID/config.json ]]; then
  flags+=(--resume) # the job was requeued
fi
export TORCH_ELASTIC_SHUTDOWN_TIMEOUT=120 # seconds that the ranks get to save; torchrun's default is 30

# Slurm does not requeue a job at its time limit. So it warns this script, which stops the ranks and requeues it.
out_of_time=
trap 'out_of_time=yes; scancel --signal=TERM "$SLURM_JOB_ID"' USR1
srun --cpus-per-task="$SLURM_CPUS_PER_TASK" launch/train_node.sh "${flags[@]}" &
step=$! status=0
wait "$step" || status=$?
if [[ $out_of_time ]]; then
  wait "$step" || true # the warning cut the first wait short
  [[ -e agent_log/slurm-$SLURM_JOB_ID/result.json ]] || scontrol requeue "$SLURM_JOB_ID"
  exit 0
fi
exit "$status"
