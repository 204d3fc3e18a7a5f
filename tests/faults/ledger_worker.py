"""A handler, as a program, that notes each line and its client in a ledger."""

import os
import sys
import time

import teaqueue

ledger = os.open("ledger", os.O_WRONLY | os.O_APPEND | os.O_CREAT)


def note(line):
    time.sleep(0.002)
    os.write(ledger, f"{os.environ['WHO']} {line}\n".encode())


if __name__ == "__main__":
    teaqueue.Queue(host=sys.argv[1]).work(note, jobs=2)
