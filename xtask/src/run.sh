#!/usr/bin/env bash
# Tests or benchmarks hepaccel on this machine's GPU. It needs only the NVIDIA driver, tar and
# xz, and for `sanitize` compute-sanitizer.
set -euo pipefail

usage() {
    echo "usage: run.sh test|sanitize|bench [FILTER] [OPTION...]   or: run.sh hepaccel ARGUMENT..." >&2
    exit 2
}

action=${1:-}
case $action in test | sanitize | bench | hepaccel) shift ;; *) usage ;; esac

root=$(mktemp -d)
trap 'rm -rf "$root"' EXIT
tar -xJf "$(dirname "$0")/contents.tar.xz" -C "$root"
export HEPACCEL_REQUIRE_GPU=1 HEPACCEL_COMMAND=$root/hepaccel HEPACCEL_DATA=${HEPACCEL_DATA:-$root/data}
export CRITERION_HOME=$root/criterion

# Runs one test program under one tool. Prints the verdict, or on a failure the whole log.
sanitize() {
    local tool=$1 program=$2 log
    shift 2
    # Tests named `large` repeat kernels that others cover, on more data than the tools can take.
    # One test asks for more memory than the card has, and memcheck would count the refusal.
    # With several threads at once racecheck loses launches or hangs, so it is also spared the
    # strips' test of four threads.
    [[ $tool == racecheck ]] && set -- "$@" --skip streams_share
    if log=$(HEPACCEL_ALLOCATOR=off compute-sanitizer --tool "$tool" --error-exitcode 9 \
        --require-cuda-init no "$program" --skip large --skip too_much_memory --test-threads 1 \
        "$@" 2>&1); then
        echo "$tool ${program##*/}: $(grep -E 'test result|SUMMARY' <<<"$log" | tr -d '=\n')"
    else
        printf '%s %s FAILED\n%s\n' "$tool" "${program##*/}" "$log"
        return 1
    fi
}

status=0
case $action in
test)
    for program in "$root"/tests/*; do
        echo "== ${program##*/}"
        HEPACCEL_ALLOCATOR=${HEPACCEL_ALLOCATOR:-junk} "$program" "$@" || status=1
    done
    ;;
sanitize)
    # More processes than three at a time only wait for each other's turns on the GPU.
    for program in "$root"/tests/*; do
        # The command launches no kernel that the libraries' tests do not.
        [[ $program == */hepaccel.* && $# == 0 ]] && continue
        started=()
        for tool in memcheck racecheck initcheck; do
            sanitize $tool "$program" "${@:-cuda}" &
            started+=($!)
        done
        for id in "${started[@]}"; do wait "$id" || status=1; done
    done
    ;;
bench)
    for program in "$root"/benches/*; do
        "$program" --bench --output-format bencher "$@" || status=1
    done
    ;;
hepaccel) "$HEPACCEL_COMMAND" "$@" || status=$? ;;
esac
exit $status
