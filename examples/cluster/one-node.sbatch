#!/bin/bash
# Train on the GPUs of one node, and queue the job again for as long as the run is not finished:
#
#   sbatch one-node.sbatch data-bin --arch transformer --max-epoch 30 --save-dir runs/big
#
# Never give --force here: every restart would begin anew.
#SBATCH --nodes=1
#SBATCH --gpus-per-node=4
#SBATCH --cpus-per-task=16
#SBATCH --time=04:00:00
#SBATCH --requeue
#SBATCH --open-mode=append
set -eu

# train exits with 75 when it has saved for the time limit. torchrun would report that as a failure, so a file notes it.
export UNFINISHED=$PWD/.unfinished-$SLURM_JOB_ID
rm -f "$UNFINISHED"
srun torchrun --standalone --nproc-per-node "${PROCESSES:-gpu}" --no-python \
    sh -c 'nodemt train "$@" || { [ $? = 75 ] && touch "$UNFINISHED"; }' sh "$@"

if [ -e "$UNFINISHED" ]; then
    rm "$UNFINISHED"
    scontrol requeue "$SLURM_JOB_ID"
    exit 75
fi
