#!/bin/bash
# Train on the GPUs of several nodes that share the working folder, until the run is finished:
#
#   sbatch several-nodes.sbatch data-bin --arch transformer --max-epoch 30 --save-dir runs/big
#
# Never give --force here: every restart would begin anew.
#SBATCH --nodes=2
#SBATCH --ntasks-per-node=1
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=16
#SBATCH --time=04:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
set -eu

# train exits with 75 when it has saved for the time limit. torchrun would report that as a failure, so a file notes it.
export UNFINISHED=$PWD/.unfinished-$SLURM_JOB_ID
rm -f "$UNFINISHED"
first=$(scontrol show hostnames "$SLURM_JOB_NODELIST" | head -n 1)
srun torchrun --nnodes "$SLURM_JOB_NUM_NODES" --rdzv-backend c10d --rdzv-id "$SLURM_JOB_ID" \
    --rdzv-endpoint "$first:${PORT:-29400}" --nproc-per-node "${PROCESSES:-gpu}" --no-python \
    sh -c 'nodemt train "$@" || { [ $? = 75 ] && touch "$UNFINISHED"; }' sh "$@"

if [ -e "$UNFINISHED" ]; then
    rm "$UNFINISHED"
    scontrol requeue "$SLURM_JOB_ID"
    exit 75
fi
