#!/usr/bin/env bash
# Usage: run.sh snippets|standalone|server PROGRAM. Tries an example as its user would, in a folder of its own.
set -euo pipefail

program=$2
folder=$(mktemp -d)
clean_up() {
    touch "$folder/go"
    # A job of this shell is signalled only whilst it is still this shell's child.
    kill %% 2>/dev/null || true
    wait
    rm -rf "$folder"
}
trap clean_up EXIT
cd "$folder"
unset "${!OPENAI_@}" WHILST_SERVER_TOKEN
export XDG_STATE_HOME=$folder/state

# expect TEXT PATTERN
expect() {
    if [[ $1 =~ $2 ]]; then return; fi
    printf 'expected %s in:\n%s\n' "$2" "$1" >&2
    exit 1
}

eventually() {
    until "$@"; do
        ((SECONDS < 100)) || expect "never held: $*" '^$'
        sleep 0.02
    done
}

start_server() {
    : >said
    PATH=$folder/bin:$PATH "$program" >said &
    eventually grep -q listening said
    port=$(sed -n 's|^listening on http://127.0.0.1:||p' said)
    token=${WHILST_SERVER_TOKEN:-$(sed -n 's/^token //p' said)}
}

# request TOKEN PATH BODY [LENGTH] leaves the connection in $client.
request() {
    exec {client}<>"/dev/tcp/127.0.0.1/$port"
    printf 'POST %s HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer %s\r\nContent-Length: %s\r\n\r\n%s' \
        "$2" "$1" "${4:-${#3}}" "$3" >&"$client"
}

answer_to() { request "$@" && cat <&"$client"; }
start_job() { request "$token" /run Build. && grep -qa 'The build is running' <&"$client"; }
has_jobs() { [[ $(grep -ls "\"$2\"" state/whilst/*/jobs/*.json | wc -l) == "$1" ]]; }

test_server() {
    # The scripted job's `sleep` lasts until the test says so.
    mkdir bin
    printf '#!/bin/sh\nuntil [ -e go ] || [ ! -e bin ]; do %s 0.02; done\n' "$(command -v sleep)" >bin/sleep
    chmod +x bin/sleep

    start_server
    expect "$token" '^[0-9a-f]{64}$'
    expect "$(answer_to '' /run Build.)" '^HTTP/1.1 401'
    expect "$(answer_to "${token%?}" /run Build.)" '^HTTP/1.1 401'
    expect "$(answer_to "$token" /other Build.)" '^HTTP/1.1 404'
    expect "$(answer_to "$token" /run '')" '^HTTP/1.1 400'
    expect "$(answer_to "$token" /run '' 65537)" '^HTTP/1.1 413'

    # A client that leaves takes its own job with it, and no other.
    start_job
    local staying=$client
    start_job
    exec {client}>&-
    eventually has_jobs 1 cancelled
    touch go
    expect "$(cat <&"$staying")" 'job_ended.*"completed".*event: done.*The build has finished'
    rm go

    local signal stopped=1
    for signal in TERM INT; do
        start_job
        kill -"$signal" %%
        wait $!
        has_jobs $((++stopped)) cancelled
        export WHILST_SERVER_TOKEN=a-token-of-our-own-choice
        start_server
    done
    expect "$(WHILST_SERVER_TOKEN=short "$program" 2>&1)" 'at least 16'
}

case $1 in
snippets) said=$("$program") && expect "$said" '^The tool said: 4$' ;;
standalone) said=$("$program") && expect "$said" 'bg_0001 running.*tick.*bg_0001 completed' ;;
server) test_server ;;
*) exit 2 ;;
esac
