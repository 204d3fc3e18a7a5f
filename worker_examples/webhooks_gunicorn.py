"""gunicorn's settings for webhooks_app.py. Each of its processes also delivers hooks."""

from typing import Any

workers = 2
graceful_timeout = 30  # Longer than a delivery can take.


def post_worker_init(worker: Any) -> None:
    import webhooks_app  # Here, so that a new process gets the new code.

    worker.delivering = webhooks_app.start_delivering()


def worker_exit(server: Any, worker: Any) -> None:
    if hasattr(worker, "delivering"):
        worker.delivering.stop()
