# shellcheck shell=bash
# Runs and times named steps, for .ci/run and scripts/check-all. A step is a function `step_NAME`.

summary=()

# Runs one step, which stops at its first failed command, and sets `step_status`. Inside an `if` or
# before `||`, bash would carry on past such a command, so this returns no status of its own.
run_step() {
    local name=$1 start=$SECONDS verdict=passed line
    echo "==== $name"
    set +e
    (
        set -e
        "step_${name//-/_}"
    )
    step_status=$?
    set -e
    ((step_status == 0)) || verdict=FAILED
    printf -v line '%-14s %s %5d s' "$name" "$verdict" $((SECONDS - start))
    echo "==== $line"
    summary+=("$line")
}

print_summary() {
    printf '%s\n' "" "${summary[@]}"
    printf '%-21s %5d s\n' "in all" "$SECONDS"
}
