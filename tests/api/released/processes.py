import math

import teaqueue


def factorial(line):
    return math.factorial(int(line))


def shout(line):
    return line.upper()


if __name__ == "__main__":
    teaqueue.Queue("numbers.txt").add_many(["10", "20"])
    teaqueue.Queue("words.txt").add("tea")
    handlers = {"numbers.txt": factorial, "words.txt": shout}
    assert teaqueue.work(handlers, jobs=2, processes=True, exit_when_done=True).done == 3
