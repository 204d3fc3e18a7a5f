import teaqueue


def send(email):
    if teaqueue.current().attempt == 1:  # It also has id, meta and should_stop().
        raise ConnectionError("try later")
    return f"sent to {email['to']}"


queue = teaqueue.Queue("emails.txt")
with queue.start(send, json=True, retries=3, backoff=0.1):
    item = queue.add({"to": "ada@example.com"})
    assert item.wait(timeout=60) == "done"
assert "ConnectionError" in next(queue.history(failed=True, output=True)).stderr
