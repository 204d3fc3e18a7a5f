#!/bin/sh
# Transcodes the video named on stdin to an .mp4 beside it. Arguments are passed to ffmpeg.
#   find . -iname '*.webm' > queue.txt
#   teaqueue run worker_examples/transcode.sh -crf 28
set -eu

IFS= read -r source
# So that ffmpeg takes no name for an option or a URL.
case $source in /* | ./*) ;; *) source=./$source ;; esac
folder=${source%/*}
name=${source##*/}
# The old extension stays in the name, or talk.webm and talk.mkv would both become talk.mp4.
target=$folder/$name.mp4

scratch=$(mktemp -d "$folder/.transcode.XXXXXX")
trap 'rm -rf "$scratch"' EXIT
trap 'exit 143' HUP INT TERM

ffmpeg -nostdin -loglevel error -xerror -i "$source" "$@" "$scratch/part.mp4"
mv -f "$scratch/part.mp4" "$target"
