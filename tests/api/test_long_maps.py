"""map as it is used: a paid service that misbehaves, a program that is killed, and a notebook."""

import json
import sys
import threading
import time
from collections import Counter

import pandas
from jupyter_client.kernelspec import KernelSpec
from jupyter_client.manager import KernelManager

from tests.support.folder import PATIENCE, wait_for
from tests.support.web import site

PROMPTS, JOBS, KILLS = 5000, 50, 10
ASKING = f"""
import asyncio, json, os, sys, teaqueue

async def ask(prompt):
    number = prompt.split()[-1]
    reader, writer = await asyncio.open_connection("127.0.0.1", int(os.environ["PORT"]))
    try:
        writer.write(f"GET /{{number}} HTTP/1.0\\r\\n\\r\\n".encode())
        head, _, body = (await reader.read()).partition(b"\\r\\n\\r\\n")
    finally:
        writer.close()
    if b" 429 " in head:
        raise teaqueue.Retry(after=0.05)
    if b" 400 " in head:
        raise teaqueue.Fail("refused")
    return json.loads(body)

prompts = [f"Tell me,\\nwhat is {{number}}" for number in range({PROMPTS})]
options = dict(jobs={JOBS}, timeout=2, retries=5, backoff=0.01, return_exceptions=True)
for result in teaqueue.Queue("prompts.txt").map(ask, prompts, **options):
    print(result.reason.split()[-1] if isinstance(result, teaqueue.Failed) else result["answer"])
"""


def test_5000_prompts_through_ten_kills(here, monkeypatch):
    monkeypatch.setattr("socketserver.TCPServer.request_queue_size", 4 * JOBS)
    answered, is_over = Counter(), threading.Event()

    def respond(path, times):
        number = int(path[1:])
        # As a service takes. For quicker calls, a slot does not wait for its last to be noted.
        time.sleep(0.03)
        if times == 1 and number % 1000 == 500:
            is_over.wait(3 * PATIENCE)
        if times == 1 and number % 10 == 3:
            return 429, ""
        if not is_over.is_set():
            answered[number] += 1
        return (400, "") if number % 100 == 7 else (200, json.dumps({"answer": number * number}))

    def finished():
        """As a program that started now would find them."""
        listed = here.objects("list", "-q", "prompts.txt", "--state", "done", "--state", "failed")
        return {int(json.loads(row["line"]).split()[-1]) for row in listed}

    with site(respond) as (url, seen):
        try:
            here.env["PORT"], at_kills = url.rpartition(":")[2], []
            for kill in range(1, KILLS + 1):
                program = here.python(ASKING)
                wait_for(lambda kill=kill: len(answered) > kill * PROMPTS // (KILLS + 2))
                program.crash()
                at_kills.append({number: seen[f"/{number}"] for number in finished()})
            out = here.python(ASKING).ends(seconds=3 * PATIENCE).out
        finally:
            is_over.set()
    assert out.split() == ["refused" if number % 100 == 7 else str(number**2) for number in range(PROMPTS)]
    assert all(seen[f"/{number}"] == calls for known in at_kills for number, calls in known.items())
    assert answered.total() - PROMPTS <= KILLS * JOBS
    table = pandas.read_json(here / "prompts.results.jsonl", lines=True)
    assert len(table) == PROMPTS * 99 // 100 and table["line"].is_unique
    numbers = table["line"].map(json.loads).str.split().str[-1].astype(int)
    assert list(pandas.json_normalize(table["result"])["answer"]) == list(numbers**2)


DEFINITIONS = """
import dataclasses, os, time, numpy, pydantic, teaqueue

@dataclasses.dataclass
class Span:
    start: int
    vector: numpy.ndarray

class Label(pydantic.BaseModel):
    name: str
    score: float

def load_model():
    with open("loads", "a") as file:
        print(os.getpid(), file=file)
    while len(open("loads").read().split()) < 2:
        time.sleep(0.01)
    return numpy.arange(3, dtype="float32") / 10

def embed(numbers, model):
    assert len(numbers) <= 8
    with open("batches", "a") as file:
        print(os.getpid(), len(numbers), file=file)
    kinds = [lambda n: n * model, lambda n: Span(n, model), lambda n: Label(name=str(n), score=n / 3)]
    return [kinds[number % 3](number) for number in numbers]
"""
MAPPING = """
results = list(teaqueue.Queue("vectors.txt").map(embed, range(90), setup=load_model, batch=8, processes=True, jobs=2))
assert numpy.array_equal(results[3], 3 * (numpy.arange(3, dtype="float32") / 10))
assert Label(**results[5]) == Label(name="5", score=5 / 3) and results[4]["start"] == 4
print(repr(results))
"""


def in_a_kernel(folder, *cells):
    """The messages that a notebook would get."""
    manager, messages = KernelManager(transport="ipc", ip=str(folder.logs / "kernel")), []
    manager._kernel_spec = KernelSpec(
        argv=[sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"]
    )
    manager.start_kernel(cwd=folder.path)
    client = manager.blocking_client()
    try:
        client.start_channels()
        client.wait_for_ready(PATIENCE)
        for cell in cells:
            reply = client.execute_interactive(cell, timeout=PATIENCE, output_hook=messages.append)
            assert reply["content"]["status"] == "ok", reply["content"]
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    return [message["content"] for message in messages]


def test_setup_batches_and_processes_in_a_jupyter_kernel(here):
    first, resumed = (in_a_kernel(here, DEFINITIONS, MAPPING) for _ in range(2))
    printed = [
        "".join(each["text"] for each in run if each.get("name") == "stdout") for run in (first, resumed)
    ]
    assert printed[0] == printed[1] != ""
    widgets = [each.get("data", {}) for each in first]
    assert any("application/vnd.jupyter.widget-view+json" in data for data in widgets)
    assert any("90/90" in str(data.get("state", {}).get("value")) for data in widgets)
    batches = [row.split() for row in here.lines("batches")]
    assert (
        sorted({pid for pid, _ in batches}) == sorted(here.lines("loads")) and len(here.lines("loads")) == 2
    )
    assert sum(int(size) for _, size in batches) == 90 and len(batches) < 45
