from teaqueue import Queue

queue = Queue("queue.txt")  # or Queue(host="box")
item = queue.add("talk.webm", priority=9, id="talk", meta={"team": "data"})
queue.add_many(["a.webm", "b.webm"], retries=2)

counts = queue.work(str.upper, jobs=4, exit_when_done=True)
assert counts.done == 3 and item.state == "done" and item.output == "TALK.WEBM"
