#!/usr/bin/env python3
"""A stream worker: started once, it prints a checksum for each file named on stdin.

find . -type f -name '*.iso' > queue.txt
teaqueue run --stream -j4 worker_examples/stream_checksum.py >> SHA256SUMS
"""

import hashlib
import sys

for line in sys.stdin.buffer:
    name = line.removesuffix(b"\n")
    with open(name, "rb") as file:  # An error ends the worker. Only this line fails, and a new worker starts.
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    # The line itself says that it is done. What follows the tab is the result, which teaqueue prints.
    sys.stdout.buffer.write(b"%s\t%s  %s\n" % (name, digest.encode(), name))
    sys.stdout.buffer.flush()
