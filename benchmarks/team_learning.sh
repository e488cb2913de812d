#!/usr/bin/env bash
# The ways of learning as a team that docs/results.md compares at 2v1-near.
set -euo pipefail
source "$(dirname "$0")/../launch/environment.sh"
out=${1:-agent_log/team_learning}
way() {
  hfo-marl sweep --scenario 2v1-near --seed 1 2 3 --max-steps 1.6e6 --eval-every 1e5 \
    --eval-episodes 1000 --share-experience "$2" --share-weights "$3" --central-critic "$4" --out "$out/$1"
}
way independent false false false
way shared-experience true false false
way shared-weights true true false
way central-critic true false true
hfo-marl analyze "$out" --out "$out/report" --threshold 0.86
