from teaqueue import Queue

queue = Queue()
with queue.start(len), queue.on("fail", print), queue.events() as events:
    queue.add("tea")
    assert next(event for event in events if event["event"] == "done")["line"] == "tea"
