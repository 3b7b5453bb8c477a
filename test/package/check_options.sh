#!/usr/bin/env bash
# check_options.sh PREFIX: the installed manual page and completions must know all that --help names.
# shellcheck source=test/package/common.sh
source "$(dirname "$0")/common.sh"

prefix=$1
manual=$(sed 's/\\f[BIR]//g; s/\\-/-/g' "$prefix/share/man/man1/whilst.1")
zsh_file=$prefix/share/zsh/site-functions/_whilst
# shellcheck source=packaging/whilst.bash
source "$prefix/share/bash-completion/completions/whilst"

# These two print what the shell offers for the last of the words.
bash_offers() {
    COMP_WORDS=(whilst "$@")
    COMP_CWORD=$#
    _whilst
    printf '%s\n' "${COMPREPLY[@]}"
}

fish_offers() {
    # shellcheck disable=SC2016 # The variables are fish's.
    HOME=$scratch fish --no-config -c 'source $argv[1]; complete -C $argv[2]' \
        "$prefix/share/fish/vendor_completions.d/whilst.fish" "whilst $*" | cut -f1
}

# expect FILE TEXT WORDS...
expect() {
    local word
    for word in "${@:3}"; do
        grep -qE -- "(^|[^a-z-])$word([^a-z-]|$)" <<<"$2" || fail "packaging/$1 lacks $word"
    done
}

check_command() {
    local help options commands command
    help=$("$prefix/bin/whilst" "$@" --help)
    mapfile -t options < <(awk '/^  -/ { gsub(",", "\n", $1); print $1 }' <<<"$help")
    mapfile -t commands < <(sed -n '/^Subcommands:/,/^$/ s/^  \([a-z][a-z-]*\) .*/\1/p' <<<"$help")
    ((${#options[@]} > 0 && $# + ${#commands[@]} > 0)) || fail "cannot read the help of: whilst $*"

    expect whilst.1.in "$(grep -A1 -xF .TP <<<"$manual")" "${options[@]}" "${commands[@]}"
    expect whilst.zsh "$(<"$zsh_file")" "${options[@]}" "${commands[@]}"
    expect whilst.bash "$(bash_offers "$@" - && bash_offers "$@" '')" "${options[@]}" "${commands[@]}"
    expect whilst.fish "$(fish_offers "$@" - && fish_offers "$@" '')" "${options[@]}" "${commands[@]}"
    for command in "${commands[@]}"; do check_command "$@" "$command"; done
}

zsh -n "$zsh_file"
check_command
