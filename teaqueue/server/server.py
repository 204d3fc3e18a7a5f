"""A server: the engine on one thread, with the network and the watcher on two more."""

import contextlib
import os
import queue
import socket
import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from teaqueue.core.failures import Failure
from teaqueue.core.fields import Fields
from teaqueue.engine.opening import prepare_folder
from teaqueue.engine.peers import Parting, Peer
from teaqueue.engine.recap import failure_fields
from teaqueue.engine.requests import Requests
from teaqueue.engine.serving import ServingEngine
from teaqueue.engine.settings import Settings
from teaqueue.engine.world import World
from teaqueue.errors import Busy, Refused, Say, explain
from teaqueue.net.finding import DEFAULT_PORT, is_loopback
from teaqueue.net.token import load_token
from teaqueue.protocol.frames import VERSION, Message
from teaqueue.protocol.hello import ServerHello
from teaqueue.server.listener import open_listener
from teaqueue.server.network import Connection, Network
from teaqueue.server.tenancy import Tenancy
from teaqueue.server.watcher import Watcher
from teaqueue.storage.address import Address, read_address
from teaqueue.storage.aliases import first_name
from teaqueue.storage.disk import Disk
from teaqueue.storage.ending import Ending, write_ending
from teaqueue.storage.paths import Paths

if TYPE_CHECKING:
    import ssl

WRITER_PATIENCE_SECONDS = 2.0
_RETRY_SECONDS = 0.01


class Summary(Fields):
    done: int
    failed: int
    left: int  # Failed lines are left in the file too, but are not counted twice.
    first_failures: list[dict[str, Any]]
    ending: Ending | None  # None if it was told to stop before that.
    was_asked_to_stop: bool  # By the verb, not by a signal.
    is_halted: bool
    failed_for_good: int = 0  # Those of the failed lines that the next start does not rerun.


class Server:
    def __init__(
        self,
        paths: Paths,
        settings: Settings,
        say: Say,
        listen: str = "127.0.0.1",
        port: int | None = None,
    ) -> None:
        """Takes the locks and the port, and reads the queue. Call `start` next."""
        self.paths = paths = first_name(paths)
        self.on_end: Callable[[], None] = lambda: None
        self.ended = threading.Event()
        self.is_listening = True
        self._world = World(say, disk := Disk(paths))
        self._tenancy = Tenancy(disk, paths)
        self._inbox: queue.SimpleQueue[Callable[[], object]] = queue.SimpleQueue()
        self._outcome: Summary | BaseException | None = None
        self._is_stopped = self._has_own_client = False
        with contextlib.ExitStack() as cleanup:
            try:
                cleanup.callback(self._tenancy.release)
                self._tenancy.refuse_if_served()
                prepare_folder(disk, paths)
                self._tenancy.acquire()
                self._open(settings, listen, port, cleanup)
            except OSError as error:
                raise Refused(
                    f"cannot use {explain(error)}. Check its permissions, and that the disk has room."
                ) from None
            self._cleanup = cleanup.pop_all()

    def _open(self, settings: Settings, listen: str, port: int | None, cleanup: contextlib.ExitStack) -> None:
        disk, self._token = self._world.disk, load_token()
        if (last := read_address(disk, self.paths)) and last.pid:
            self._tenancy.publish(last._replace(pid=0))
        listener = cleanup.enter_context(
            open_listener(listen, port, [last.port if last else DEFAULT_PORT, DEFAULT_PORT])
        )
        self._engine = ServingEngine(self._world, self.paths, settings, self._tenancy)
        self._patiently(self._engine.start_run)
        self._requests = Requests(self._engine)
        bound, port = listener.getsockname()[:2]
        self.address = Address(
            socket.gethostname(), bound, port or 0, os.getpid(), self._engine.recorder.queue_id
        )
        self._tenancy.publish(self.address)
        greeting = ServerHello(
            version=VERSION,
            queue_id=self.address.queue_id,
            path=self.paths.queue,
            host=self.address.host,
            listen=bound,
            done=self._engine.recorder.entries.log.path,
            lost_after=float(settings.lost_after),
            layout=self._engine.layout,
        ).frame()
        self._network = Network(
            listener, self.address, self._tls, greeting, settings.lost_after, self._deliver
        )

    def _tls(self) -> "ssl.SSLContext":
        from teaqueue.net.tls import context_for

        return context_for(self._token, is_server=True)

    def _patiently(self, action: Callable[[], object]) -> None:
        deadline = time.monotonic() + WRITER_PATIENCE_SECONDS
        while True:
            try:
                action()
                return
            except Busy:
                if time.monotonic() > deadline:
                    raise
                time.sleep(_RETRY_SECONDS)

    def subscribe(self, peer: Peer) -> None:
        """Send it every event. Only before `start`."""
        self._engine.outcomes.events.subscribe(peer)

    def expect_own_client(self, client_id: str) -> None:
        """That client is in this process, so its coming and going is no news. Only before `start`."""
        self._engine.clients.expect_own(client_id)
        self._has_own_client = True
        self._engine.expects_clients = not (
            self._engine.settings.exit_when_done and is_loopback(self.address.listen)
        )

    def expect_lines(self, are_expected: bool) -> None:
        """Keep the queue from counting as drained. Turn it on before `start`, and off from any thread."""
        if are_expected:
            self._engine.expect_lines(True)
        else:
            self._inbox.put(lambda: self._engine.expect_lines(False))

    def counts(self) -> dict[str, int]:
        """The lines in each state. Only before `start`."""
        return self._engine.counts()

    def start(self) -> None:
        threading.Thread(target=self._run, name="teaqueue engine", daemon=True).start()

    def stop(self) -> None:
        """Rewrite and end, leaving running lines with their clients. Safe in a signal handler."""
        self._is_stopped = True
        self._inbox.put(lambda: None)

    def wait(self) -> Summary:
        while not self.ended.wait(0.25):  # Waking lets Python handle a signal that another thread took.
            pass
        if not isinstance(self._outcome, Summary):
            raise self._outcome or AssertionError("ended without an outcome")
        return self._outcome

    def ask_status(self, receive: Callable[[dict[str, Any]], None]) -> None:
        from teaqueue.engine.verbs.status import status
        from teaqueue.protocol.requests import GetStatus

        def answer() -> None:
            with contextlib.suppress(OSError):  # The next turn meets the same trouble, and reports it.
                receive(status(self._engine, GetStatus()).frame().fields)

        self._inbox.put(answer)

    def _deliver(self, connection: Connection, item: Message | Parting) -> None:
        if isinstance(item, str):
            self._inbox.put(lambda: self._requests.disconnected(connection, item))
        else:
            self._inbox.put(lambda: self._requests.gather(connection, item))

    def _run_network(self) -> None:
        try:
            self._network.run()
        except BaseException as error:
            self._outcome = error
            self.stop()

    def _run(self) -> None:
        watcher = Watcher(
            self._world.disk, self.paths.queue, lambda: self._inbox.put(self._engine.follower.suspect)
        )
        helpers = [
            threading.Thread(target=self._run_network, name="teaqueue network", daemon=True),
            threading.Thread(target=watcher.run, name="teaqueue watcher", daemon=True),
        ]
        try:
            with self._cleanup:
                try:
                    if not self._has_own_client:  # It is of no use without TLS, so trouble should show now.
                        self._tls()
                    for helper in helpers:
                        helper.start()
                    ending = self._note_ending() if self._serve() else None
                    self.is_listening = False
                    self._network.close(ending)
                    summary = self._finish(ending)
                    self._outcome = self._outcome or summary
                finally:
                    self._network.close()
                    watcher.stop()
                    for helper in filter(threading.Thread.is_alive, helpers):
                        helper.join()
        except BaseException as error:
            self._outcome = error
        finally:
            self.ended.set()
            self.on_end()

    def _serve(self) -> bool:
        """Returns whether the engine has finished, rather than a signal ended it."""
        while True:
            seconds = self._engine.turn()
            if is_finished := self._engine.is_finished and self._stays_finished():
                break
            with contextlib.suppress(queue.Empty):
                self._inbox.get(timeout=seconds)()
                for _ in range(self._inbox.qsize()):
                    self._inbox.get_nowait()()
            self._requests.write_gathered()
            if self._is_stopped:
                break
        with contextlib.suppress(OSError):  # Clients keep their results until a server acknowledges them.
            self._engine.check_home(is_last_chance=True)
            self._engine.flush()
            self._engine.commit()
        return is_finished

    def _stays_finished(self) -> bool:
        """A share may show lines that were just appended only when the file is rewritten, so that comes first."""
        engine = self._engine
        if engine.is_stopping or engine.is_halted or engine.rewriter.obstacle() or engine.follower.is_gone:
            return True
        with contextlib.suppress(Refused, OSError):  # `_finish` tries again, and says what is wrong.
            engine.tidy()
        engine.turn()
        return engine.is_finished

    def _note_ending(self) -> Ending | None:
        engine, world = self._engine, self._world
        if not (engine.is_drained or engine.is_halted):
            return None
        # A halt counts even if it has left no failed line, as a cron line's does not.
        ending = Ending(
            (engine.failure_count() or 1) if engine.is_halted else engine.shortfall(), engine.is_drained
        )
        with contextlib.suppress(OSError):
            write_ending(world.disk, self.paths, ending, self.address.host, world.clock())
        return ending

    def _finish(self, ending: Ending | None) -> Summary:
        engine, say = self._engine, self._world.say
        self._tenancy.withdraw()
        try:
            if not engine.rewriter.obstacle():
                self._patiently(engine.tidy)
        except (Refused, OSError) as error:
            reason = f"Cannot write {explain(error)}." if isinstance(error, OSError) else str(error)
            say("warning", f"Not rewritten: {reason} The next start skips the finished lines.")
        try:
            engine.close()
        except OSError as error:
            say(
                "warning",
                f"Cannot write {explain(error)}. Results that were not saved stay with their clients.",
            )
        failed = engine.failure_count()
        left = sum(engine.counts().values()) - failed
        ledger = engine.ledger
        failures = [
            failure_fields(found)
            for found in engine.outcomes.first_failures
            if found.body[:-1] in ledger.failed
        ]
        final = sum(
            copies for key, copies in ledger.failed.items() if ledger.failures.get(key, Failure()).is_final
        )
        return Summary(
            engine.outcomes.done, failed, left, failures, ending, engine.is_stopping, engine.is_halted, final
        )
