from teaqueue import Queue

queue = Queue()
queue.add_many(["a", "b", "c"])
queue.front("c")
queue.cancel(match="^a")
assert [line.line for line in queue.list()] == ["c", "b"]
assert queue.status().waiting == 2
assert not queue.healthy()  # Lines are waiting, and nothing serves them.

queue.backup("before.jsonl")
queue.cancel(all=True)
assert queue.restore("before.jsonl", state="waiting") == 2
