# shellcheck shell=bash
# What the checks of installation share: a scratch folder outside the checkout, and the example host.
set -euo pipefail

root=$(readlink -f "$(dirname "${BASH_SOURCE[0]}")/../..")
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

fail() {
    echo "${0##*/}: $*" >&2
    exit 1
}

# Shows a command's output only if it fails.
quietly() {
    "$@" >"$scratch/log" 2>&1 || fail "$* failed:"$'\n'"$(cat "$scratch/log")"
}

copy_embed() { cp -r "$root/apps/examples/embed" "$1"; }

check_embed() {
    local output
    mkdir "$scratch/empty"
    output=$(cd "$scratch/empty" && env -i PATH="$PATH" TMPDIR="$PWD" timeout 60 "$1") || fail "embed failed: $output"
    grep -qx 'job bg_0001 completed' <<<"$output" || fail "embed's job did not complete: $output"
    grep -q '^host: tick' <<<"$output" || fail "the host's timer never ran: $output"
    rmdir "$scratch/empty" || fail "embed left files behind"
}
