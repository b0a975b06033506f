#!/bin/bash
# One campaign over a Slurm job array. docs/cluster.md explains it.
#
#   sbatch --array=0-15 --cpus-per-task=8 --time=4:00:00 fuzz.sbatch FOLDER SECONDS \
#       [OPTION...] -- PROGRAM [ARG...]
#
# Each task fuzzes for SECONDS in all, however often it is requeued. FOLDER must be on a file system
# that all nodes share. BACKTALK names the command if it is not in PATH.
#
#SBATCH --job-name=backtalk
#SBATCH --requeue
#SBATCH --open-mode=append
#SBATCH --signal=B:USR1@60
set -u

if [ $# -lt 4 ] || [[ ! $2 =~ ^[1-9][0-9]*$ ]]; then
    echo "usage: sbatch [SLURM OPTION...] fuzz.sbatch FOLDER SECONDS [OPTION...] -- PROGRAM" >&2
    exit 2
fi
folder=$1 seconds=$2
shift 2
run=$folder/task-${SLURM_ARRAY_TASK_ID:-0}

spent=$(sed -n 's/^  "elapsed_s": \([0-9]*\).*/\1/p' "$run/stats.json" 2>/dev/null)
left=$((seconds - ${spent:-0}))

"${BACKTALK:-backtalk}" fuzz --out "$run" --sync "$folder/shared" \
    --jobs "${SLURM_CPUS_PER_TASK:-1}" --time "$((left > 0 ? left : 1))s" "$@" &
fuzzer=$!

# USR1 comes a minute before the time limit. With TERM, Slurm has decided the task's fate itself.
out_of_time=false
trap 'out_of_time=true; kill -TERM "$fuzzer"' USR1
trap 'kill -TERM "$fuzzer"' TERM
while kill -0 "$fuzzer" 2>/dev/null; do
    wait "$fuzzer"
done
wait "$fuzzer"
status=$?

# One task's SLURM_JOB_ID is also the array's, and would requeue all the others with it.
task=$SLURM_JOB_ID
if [ -n "${SLURM_ARRAY_JOB_ID:-}" ]; then
    task=${SLURM_ARRAY_JOB_ID}_$SLURM_ARRAY_TASK_ID
fi

# A run that was stopped has time left, whatever its status says of the part so far. If it died of
# the signal, it had not got as far as fuzzing, and another slot would end the same way.
if $out_of_time && [ "$status" -lt 128 ]; then
    scontrol requeue "$task"
fi
exit "$status"
