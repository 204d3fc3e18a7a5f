#!/bin/sh
# Prints the line and sleeps, for trying teaqueue out.
#   teaqueue run -j2 worker_examples/echo_sleep.sh 0.5
set -eu

IFS= read -r line
printf '%s\n' "$line"
exec sleep "${1:?usage: echo_sleep.sh SECONDS}"
