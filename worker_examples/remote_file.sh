#!/bin/sh
# For hosts that share no folder: fetches the file named on stdin from the server's host over ssh, pipes it
# through a command here, and puts the result beside the original, with a suffix. Use absolute paths.
#   teaqueue-client --host box worker_examples/remote_file.sh box .xz xz -9
set -eu

[ $# -ge 3 ] || { echo 'usage: remote_file.sh HOST SUFFIX COMMAND [ARGS...]' >&2; exit 2; }
host=$1
suffix=$2
shift 2
IFS= read -r source

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
trap 'exit 143' HUP INT TERM

# Names travel on stdin, so the shell on the other host never sees one as code.
# shellcheck disable=SC2016
fetch='IFS= read -r source && cat <"$source"'
# A broken connection looks like the end of the input, so the size is checked before the rename.
# shellcheck disable=SC2016
store='IFS= read -r target && read -r size && part=$target.$$.part && trap "rm -f -- \"\$part\"" EXIT &&
    cat >"$part" && [ "$(wc -c <"$part")" -eq "$size" ] && mv -f -- "$part" "$target"'

printf '%s\n' "$source" | ssh -o BatchMode=yes -- "$host" "$fetch" >"$scratch/input"
"$@" <"$scratch/input" >"$scratch/output"
{
    printf '%s\n' "$source$suffix"
    wc -c <"$scratch/output"
    cat "$scratch/output"
} | ssh -o BatchMode=yes -- "$host" "$store"
