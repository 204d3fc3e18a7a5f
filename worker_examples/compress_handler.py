#!/usr/bin/env python3
"""A Python handler: compresses each file in queue.txt to an .xz beside it, on all cores.

find . -name '*.log' > queue.txt
python worker_examples/compress_handler.py
"""

import lzma
import os
import shutil
import sys

import teaqueue


def compress(name: str) -> None:
    part = f"{name}.{os.getpid()}.part"
    with open(name, "rb") as source, lzma.open(part, "wb") as target:
        shutil.copyfileobj(source, target)
    os.replace(part, f"{name}.xz")


if __name__ == "__main__":
    counts = teaqueue.Queue("queue.txt").work(compress, jobs=0, processes=True, exit_when_done=True)
    print(f"{counts.done} done, {counts.failed} failed")
    sys.exit(counts.failed > 0)
