#!/bin/sh
# Runs a test program again as an ordinary user, from a folder that such a user can reach. Only root can.
set -eu
[ "$(id -u)" = 0 ] && setpriv --reuid=65534 --regid=65534 --clear-groups true || exit 77
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
chmod 755 "$folder"
cp "$1" "$folder/test"
shift
cd "$folder"
setpriv --reuid=65534 --regid=65534 --clear-groups env -i PATH=/usr/bin:/bin ./test "$@"
