#!/usr/bin/env bash
# check_install.sh BUILD: uses the installed tree and the packages of a finished build, away from the checkout.
# shellcheck source=test/package/common.sh
source "$(dirname "$0")/common.sh"

build=$(readlink -f "$1")
compiler=$(sed -n 's/^CMAKE_CXX_COMPILER:[A-Z]*=//p' "$build/CMakeCache.txt")
tree="$scratch/moved tree"

check_tree() {
    quietly cmake --install "$build" --prefix "$scratch/prefix"
    mv "$scratch/prefix" "$tree"
    [[ -x $tree/libexec/whilst/whilst-keeper ]] || fail "the keeper is not installed"
    [[ ! -e $tree/include/whilst/keeper ]] || fail "the keeper's private headers are installed"
    if grep -rnE '[";:]/(usr|opt|home|tmp)/|INTERFACE_COMPILE_(OPTIONS|DEFINITIONS)' "$tree"/lib*/cmake ||
        grep -rnIF -e "$root/" -e "$scratch" "$tree"/lib*/cmake; then
        fail "the CMake package holds a path of this machine, or a flag for its users"
    fi
    # This fails for code that is not position independent.
    quietly "$compiler" -shared -o "$scratch/host.so" -Wl,--whole-archive "$tree"/lib*/*.a -Wl,--no-whole-archive
    "$root/test/package/check_options.sh" "$tree"
}

check_host() {
    copy_embed "$scratch/embed"
    quietly cmake -S "$scratch/embed" -B "$scratch/host" -G Ninja -DCMAKE_PREFIX_PATH="$tree" \
        -DCMAKE_CXX_COMPILER="$compiler" -DCMAKE_CXX_FLAGS='-Wall -Wextra -Werror'
    grep -qF "whilst_DIR:PATH=$tree/" "$scratch/host/CMakeCache.txt" || fail "another whilst was found"
    quietly cmake --build "$scratch/host"
    check_embed "$scratch/host/embed"
}

check_packages() {
    local packages=$scratch/packages depends
    quietly cpack --config "$build/CPackConfig.cmake" -B "$packages"
    depends=$(dpkg-deb --field "$packages"/whilst_*.deb Depends)
    [[ $depends == *bash*ca-certificates*libc6* && $depends != *-dev* ]] || fail "wrong dependencies: $depends"
    # One symbol from a shared C++ library would bring the shared runtime back, and slow every start.
    if grep -q -- -static-libstdc++ "$build/build.ninja" && [[ $depends == *libstdc++* ]]; then
        fail "the program loads the C++ runtime, which was to be linked in"
    fi
    dpkg-deb -x "$packages"/whilst_*.deb "$scratch/deb"
    quietly ls "$scratch"/deb/usr/share/{man/man1/whilst.1.gz,zsh/vendor-completions/_whilst}
    quietly "$scratch/deb/usr/bin/whilst" --version
    python3 "$root/test/package/run_job.py" "$scratch/deb/usr/bin/whilst"

    dpkg-deb -x "$packages"/libwhilst-dev_*.deb "$scratch/deb"
    quietly ls "$scratch/deb/usr/include/whilst/whilst.hpp"
    tar -xf "$packages"/whilst-*.tar.gz -C "$scratch"
    quietly "$scratch"/whilst-*/bin/whilst --version
}

check_tree
check_host
check_packages
echo "The installed tree and the packages work."
