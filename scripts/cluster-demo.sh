# shellcheck shell=bash
# What the cluster's demos share. The cluster's folder is $work/site and its log $work/log.

root=$(dirname "$(dirname "$(realpath "$0")")")
bin=${MVEE_BIN:-$root/build/bin}
work=$(mktemp -d)
children=()
finish() {
    kill "${children[@]}" 2>/dev/null || true
    wait
    rm -rf "$work" 2>/dev/null || { sleep 1 && rm -rf "$work"; }
}
trap finish EXIT

fail() {
    echo "${0##*/}: $1" >&2
    tail -n 20 "$work/log" >&2
    exit 1
}

# Usage: wait_until DESCRIPTION COMMAND...
wait_until() {
    local deadline=$((SECONDS + 300))
    until "${@:2}"; do
        ((SECONDS < deadline)) || fail "waited in vain until $1"
        sleep 0.2
    done
}

status() { "$bin/mvee" cluster status "$work/site"; }
# Prints one column of the status table.
column() { status | awk -v column="$1" '$1 ~ /^[0-9]+$/ { print $column }'; }
healthy() { [[ $(column 2 | sort -u) == yes ]]; }
one_replaced() { (($(column 5 | head -n 1) > $1)) && healthy; }
show() { status | sed 's/^./  &/'; }
