#!/usr/bin/env bash
# An example for Slurm, to submit from the checkout: sbatch launch/slurm.sbatch
# Run `launch/train.sh --help` once before, so that the nodes find .venv ready.
#SBATCH --job-name=hfo_marl
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --cpus-per-task=8
#SBATCH --time=04:00:00
#SBATCH --signal=TERM@120
#SBATCH --requeue
set -euo pipefail
HEAD=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | sed -n 1p)
export HEAD NODES=$SLURM_JOB_NUM_NODES RANKS_PER_NODE=$SLURM_CPUS_PER_TASK JOB=$SLURM_JOB_ID
flags=(--scenario 2v0 --topology data-parallel --max-steps 1e8 --lr-decay-steps 1e8 --run-dir "agent_log/slurm-$SLURM_JOB_ID")
if [[ -e agent_log/slurm-$SLURM_JOB_ID/config.json ]]; then
  flags+=(--resume) # the job was requeued
fi
srun launch/train_node.sh "${flags[@]}"
