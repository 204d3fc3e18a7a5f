#!/bin/sh
# Downloads the URL on stdin into a folder, by default ./downloads.
#   teaqueue run -j8 --retries 3 worker_examples/fetch_url.sh [FOLDER]
set -eu

IFS= read -r url
folder=${1:-downloads}
mkdir -p -- "$folder"

# The readable end of the URL, after a digest of all of it, since many URLs end alike.
if command -v sha256sum >/dev/null; then digest=sha256sum; else digest='shasum -a 256'; fi
sum=$(printf %s "$url" | $digest)
ending=$(printf %s "${url##*/}" | LC_ALL=C tr -c 'A-Za-z0-9._-' _)
target=$folder/$(printf '%.16s-%.100s' "$sum" "$ending")

part=$target.$(uname -n).$$.part
trap 'rm -f -- "$part"' EXIT
trap 'exit 143' HUP INT TERM

# A reply with no body makes no file.
: >"$part"
curl --fail --silent --show-error --location --globoff --proto =http,https \
    --connect-timeout 30 --speed-limit 1 --speed-time 60 --output "$part" --url "$url"
mv -f -- "$part" "$target"
trap - EXIT
