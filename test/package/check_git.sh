#!/usr/bin/env bash
# check_git.sh [ARGS for cmake]: builds and runs apps/examples/embed in a project that fetches the last commit from a git URL.
# shellcheck source=test/package/common.sh
source "$(dirname "$0")/common.sh"

cp -r "$root/test/package/parent" "$scratch/parent"
copy_embed "$scratch/parent/embed"
quietly cmake -S "$scratch/parent" -B "$scratch/build" -G Ninja \
    -DREPOSITORY="file://$root" -DCOMMIT="$(git -C "$root" rev-parse HEAD)" "$@"
quietly cmake --build "$scratch/build"
check_embed "$scratch/build/embed/embed"

quietly cmake --install "$scratch/build" --prefix "$scratch/prefix"
[[ ! -e $scratch/prefix ]] || fail "whilst installed itself with its parent"
echo "FetchContent works."
