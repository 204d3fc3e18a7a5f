"""Things that can happen to a queue, and the user's own account of what is owed, to check the engine by."""

import contextlib
import itertools
import json
from collections import Counter

from teaqueue.core.lines import key_of, make_key
from teaqueue.core.records import WATCHED
from teaqueue.core.text import encode
from teaqueue.errors import Busy, Refused
from tests.simulation.disk import Crash
from tests.simulation.rig import DONE, LOOKS, QUEUE, RESULTS, Rig, is_large, value_of

CRON = b'tick #tq: cron="* * * * *"'
STATE = "/work/.teaqueue/queue.txt"
_JOURNAL = f"{STATE}/journal"


class Story:
    def __init__(self, lines, seed, is_linux, retries=0, has_links=True, results=RESULTS, copies="apart"):
        """Copies of one line run `apart`, `in turn` on a client that holds several, or `at once`."""
        self.rig = Rig(
            b"".join(line + b"\n" for line in lines),
            seed,
            is_linux,
            retries=retries,
            lost_after=2,
            results=results,
            overlap=copies == "at once",
        )
        self.disk = self.rig.disk
        self.disk.has_links = has_links or is_linux
        self.owed = Counter(key_of(line) for line in lines if line != CRON)
        self.logged, self.rotated = Counter(), Counter()
        self.rotated_rows = []
        self.may_log_extra = Counter()  # Deleted while it ran.
        self.may_repeat = Counter()  # A run that was cut short, or whose lease a power cut took.
        self.may_be_left = Counter()  # From an add that was never confirmed.
        self.in_doubt = set()  # Deleted, and the server may not have taken that in yet.
        self.unfinished_request = None
        self.buffer = None  # The lines in an editor that is open.
        self.is_in_transit = False  # The file may lack lines that are owed, or have some that were taken out.
        self.cuts_power = False
        self._synced_starts = 0
        self._requests = itertools.count()
        for window in (1, 3):
            self.rig.client(window, slots=1 if copies == "in turn" else window)

    def with_local_callers(self):
        """Their adds take one sync, which relies on a disk that tears no sector."""
        self.rig.has_local_callers = self.disk.has_whole_sectors = True
        return self

    @contextlib.contextmanager
    def step(self):
        try:
            yield
        except Crash:
            self.crash(self.cuts_power)
        except (OSError, Refused) as error:  # A server that cannot start or cannot rewrite says so.
            assert self.disk.is_full or isinstance(error, Busy), error
        self._take_stock()

    def crash(self, cuts_power):
        self.disk.fuse = None
        self.rig.read()
        self.rig.kill()
        if cuts_power:
            self.may_repeat.update(key for _, key in self.rig.starts[self._synced_starts :])
            self.disk.cut_power()
            if self.rig.has_local_callers and self.unfinished_request and self.unfinished_request[0] == "add":
                key, self.unfinished_request = key_of(self.unfinished_request[1]), None
                self.may_log_extra[key] += 1  # Its caller is gone, and never learned whether it went in.
                self.may_repeat[key] += 1
                self.may_be_left[key] += 1
                self.is_in_transit = True

    def _take_stock(self):
        rig, journal = self.rig, self.disk.files.get(_JOURNAL)
        if rig.engine and not rig.engine.trouble and journal.data == journal.synced:
            self._synced_starts = len(rig.starts)
            ledger, follower = rig.engine.ledger, rig.engine.follower
            if follower.is_settled and not (
                follower.has_changed() or ledger.has_unwritten or ledger.unlogged
            ):
                leased = {key for lease in ledger.leases.values() for key in lease.keys}
                self.in_doubt &= leased.union(*(client.holds() for client in rig.clients))
                self.is_in_transit &= bool(ledger.deferred) or self._has_lines_to_carry_over(ledger)
        done = self.disk.files.get(DONE)
        logged = self.rotated + Counter(done.synced.rstrip(b"\0").split(b"\n")[:-1] if done else [])
        assert logged <= rig.successes, "a line was logged that had not succeeded"
        for key in (logged - self.logged).elements():
            if key.startswith(b"tick"):
                assert logged[key] == 1, "a firing was logged twice"
            elif self.owed[key] + self._is_being_added(key) > 0:
                self.owed[key] -= 1
            else:
                assert self.may_log_extra[key] > 0, f"{key} was repeated"
                self.may_log_extra[key] -= 1
        self.logged |= logged
        if rig.settings.results:
            kept = self.disk.files.get(RESULTS)
            shown = self.rotated + Counter(rig.lines(DONE))
            assert shown <= self._keys_in(kept.synced if kept else b""), (
                "a line is done, and has no result on disk"
            )

    def _is_being_added(self, key):
        """It may run before its caller has asked again and got the reply."""
        verb, line, _ = self.unfinished_request or (None, None, None)
        return verb in ("add", "redo", "put_back") and key_of(line) == key

    def _rows_in(self, data):
        try:
            return self.rotated_rows + list(map(json.loads, data.rstrip(b"\0").split(b"\n")[:-1]))
        except ValueError as error:
            raise AssertionError("a row is damaged") from error

    def _keys_in(self, data):
        keys = Counter()
        for row in self._rows_in(data):
            keys[key := make_key(encode(row["line"]), row.get("id"))] += 1
            assert row["result"] == json.loads(value_of(key)), "a result is not its line's"
        return keys

    def _has_lines_to_carry_over(self, ledger):
        watched = (ledger.note(WATCHED) or {}).items()
        return any(len(self.disk.content(f"{STATE}/{name}")) > watch["offset"] for name, watch in watched)

    @property
    def is_editable(self):
        """Not while a crash has left a line half added or the file moved aside, which a user would notice."""
        return (
            QUEUE in self.disk.files
            and not (self.unfinished_request or self.is_in_transit or self.buffer is not None)
            and self.disk.content(QUEUE)[-1:] in b"\n"
        )

    def start(self):
        with self.step():
            if not self.rig.engine:
                self.rig.start()
            for client in self.rig.clients:
                if client.inbox is None:
                    client.connect()
            self.rig.turn()
        if self.unfinished_request:
            self.ask(*self.unfinished_request)

    def wait(self, seconds):
        with self.step():
            if seconds >= 1:
                self._excuse([client for client in self.rig.clients if client.inbox is None])
            if self.rig.engine:
                self.rig.wait(seconds)
            else:
                self.rig.now += seconds

    def _excuse(self, clients):
        for client in clients:
            self.may_repeat.update(client.holds())

    def stop(self):
        has_stopped = False
        with self.step():
            if self.rig.engine and not self.rig.engine.trouble:
                if self.rig.engine.is_drained:
                    self.quit_editor()
                self.rig.stop()
                has_stopped = True
        if has_stopped and not (self.unfinished_request or self.is_in_transit):
            left = Counter(key_of(line) for line in self.rig.lines(QUEUE) if line != CRON)
            assert +self.owed <= left <= +self.owed + self.may_be_left, (
                "after a stop, the queue must hold exactly what is left"
            )

    def finish(self, client, choice, outcome):
        with self.step():
            if client.running:
                client.end(list(client.running)[choice % len(client.running)], outcome)
            if client.inbox is not None:
                client.report()
                self.rig.turn(0.01)

    def disconnect(self, client, how):
        with self.step():
            if how != "closed" or len(set(client.holds())) < len(client.holds()) or self.rig.settings.overlap:
                self._excuse([client])
            client.disconnect("silent" if how == "silent" else "closed")
            if how == "killed":
                self.rig.gone.add(client.id[:-2])
                self.rig.clients.remove(client)
                self.rig.client(client.window, slots=client.slots)

    def append(self, line):
        if self.is_editable and key_of(line) not in self.in_doubt:
            self.rig.append(line)
            self.owed[key_of(line)] += 1

    def save(self, change, in_place):
        if self.is_editable:
            self.rig.save(*change(self.rig.lines(QUEUE)), in_place=in_place)

    def delete(self, key, in_place):
        if self.is_editable:
            self.save(lambda lines: [line for line in lines if key_of(line) != key], in_place)
            self._forget(key)

    def _forget(self, key):
        self.may_log_extra[key] += self.owed.pop(key, 0)
        self.may_repeat.update(
            other for client in self.rig.clients for other in client.holds() if other == key
        )
        self.in_doubt.add(key)

    def compact(self):
        with self.step():
            if self.rig.engine:
                self.rig.engine.commit(compact=True)

    @contextlib.contextmanager
    def _with_healthy_server(self):
        """For what is promised only if a server sees it. Yields whether there is one."""
        fuse, self.disk.fuse = self.disk.fuse, None
        self.wait(0.05)
        yield self.rig.engine and not (self.disk.is_full or self.rig.engine.trouble)
        self.wait(0.05)
        self.disk.fuse = fuse

    def rotate(self):
        with self._with_healthy_server() as is_served:
            if is_served and DONE in self.disk.files:
                self.rotated += Counter(self.rig.lines(DONE))
                self.disk.user_removes(DONE)

    def rotate_results(self, in_place):
        with self._with_healthy_server() as is_served:
            if is_served and RESULTS in self.disk.files:
                self.rotated_rows = self._rows_in(self.disk.content(RESULTS))
                self.disk.user_saves(RESULTS, b"", in_place=True) if in_place else self.disk.user_removes(
                    RESULTS
                )

    def take_log_away_and_back(self, meanwhile, in_place):
        """With no server, `meanwhile` is only a look."""
        with self._with_healthy_server() as is_served:
            log = self.disk.files.get(DONE)
            if not log or log.data != log.synced or (self.rig.engine and not is_served):
                return
            self.rotated += (old := Counter(self.rig.lines(DONE)))
            self.disk.user_moves(DONE, "/done.txt")
            meanwhile() if is_served else self.look("status")
            self.wait(0.05)
            self.rotated = self.rotated + Counter(self.rig.lines(DONE)) - old
            if in_place and is_served:
                self.disk.user_saves(DONE, log.data, in_place=True)
            else:
                self.disk.user_moves("/done.txt", DONE)

    def look(self, verb):
        assert verb in LOOKS
        writes = self.disk.writes
        with self.step():
            was_served = self.rig.engine
            self.rig.ask(verb)
            assert was_served or self.disk.writes == writes, "a look has written"

    def rename_folder(self, name):
        self.disk.folder_name = name

    def unmount_for_a_while(self, meanwhile):
        if self.rig.engine:
            name, self.disk.folder_name, started = self.disk.folder_name, None, len(self.rig.starts)
            meanwhile()
            assert len(self.rig.starts) == started, "a line was handed out while the folder was gone"
            self.disk.folder_name = name

    def delete_state(self):
        with self._with_healthy_server() as is_served:
            if is_served and QUEUE in self.disk.files and not (self.is_in_transit or self.unfinished_request):
                self.may_repeat.update(
                    filter(is_large, (key for each in self.rig.clients for key in each.holds()))
                )
                self.disk.user_removes_folder(STATE)
                self.wait(0.6)

    def delete_finished_twin(self, key, in_place):
        with self._with_healthy_server() as is_served:
            lines = self.rig.lines(QUEUE)
            copies = [line for line in lines if key_of(line) == key]
            if (
                is_served
                and self.is_editable
                and self.rig.engine.follower.is_settled
                and len(copies) > self.owed[key] > 0
            ):
                if any(key in client.holds() for client in self.rig.clients) or key in self.in_doubt:
                    return
                self.rig.engine.follower.remember()
                self.verb("pause")  # Or the waiting copy could start before the save is known to be whole.
                lines.remove(copies[0])
                self.rig.save(*lines, in_place=in_place)
                self.wait(0.6)
                self.verb("resume")

    def refill_beside_an_add(self, line, cut):
        """Like `find > queue.txt`, which writes the same lines again at its own offset."""
        if not self.is_editable:
            return
        file, content = self.disk.files[QUEUE], self.disk.content(QUEUE)
        cut = int(cut * len(content))
        file.writers.append(False)
        self.disk.user_writes(file, content[:cut])
        self.wait(0.15)
        self.verb("add", line)
        self.wait(0.05)
        self.disk.user_writes(file, content + file.data[len(content) :])
        file.writers.clear()
        self.is_in_transit = True

    def open_editor(self):
        if self.is_editable:
            self.buffer, self.rig.has_editor = self.rig.lines(QUEUE), True

    def save_old_buffer(self, in_place):
        is_whole = QUEUE in self.disk.files and not (self.unfinished_request or self.is_in_transit)
        if self.buffer and self.buffer[:-1] == self.rig.lines(QUEUE):
            return  # This save would have the bytes of an `echo >>`, and may be taken for one.
        if self.buffer is not None and is_whole and self.disk.content(QUEUE)[-1:] in b"\n":
            # An added line that is put back on hold while it runs may stay there after its run.
            self.may_log_extra.update(
                key
                for client in self.rig.clients
                for key in client.holds()
                if key not in map(key_of, self.buffer)
            )
            self.rig.save(*self.buffer, in_place=in_place)
            self.is_in_transit = True
            self.quit_editor()

    def quit_editor(self):
        self.buffer, self.rig.has_editor = None, False

    def verb(self, verb, line=None, **fields):
        if self.unfinished_request or (verb in ("add", "redo", "put_back") and key_of(line) in self.in_doubt):
            return
        if verb == "cancel" and self.is_in_transit:
            return
        self.ask(verb, line, {"request": str(next(self._requests)), **fields})

    def ask(self, verb, line, fields):
        """Like the API, repeat a request whose answer was lost."""
        was_asked, self.unfinished_request = bool(self.unfinished_request), (verb, line, fields)
        if verb == "cancel":
            self.may_repeat.update(
                key for client in self.rig.clients for key in client.holds() if key == line
            )
        with self.step():
            reply = self.rig.ask(verb, *filter(None, [line]), **fields)
            self.is_in_transit |= bool(self.rig.latest_ledger.deferred)
            if reply.kind == "error":
                assert self.disk.is_full or reply.fields["busy"], reply
                if not (was_asked or self.disk.is_full):
                    self.unfinished_request = None
                return
            self.unfinished_request = None
            if verb == "add" or (
                verb in ("redo", "put_back") and (reply.fields["count"] or reply.fields.get("repeated"))
            ):
                self.owed[key_of(line)] += 1
            elif verb == "cancel":
                self._forget(key_of(line))

    def conclude(self):
        """With the faults over, everything that is owed must get done, and nothing else."""
        self.disk.fuse, self.disk.is_full, self.disk.intrusion = None, False, None
        self.quit_editor()
        for _ in range(2):
            self.start()
            self.wait(6)
        self.verb("resume")
        self.save(lambda lines: [key_of(line) for line in lines if line != CRON], in_place=False)
        for _ in range(200):
            self.verb("retry", all=True)
            self.wait(0.3)
            for client in self.rig.clients:
                with self.step():
                    self.rig.drain(client)
            if self.rig.engine.is_drained and not self.rig.engine.failure_count():
                break
        self.stop()
        assert not +self.owed, "lines were lost"
        assert self.rig.engine is None and self.rig.lines(QUEUE) == []
        assert self.rig.successes - self.logged <= self.may_repeat, "a finished line was run again"
        if self.rig.settings.results:
            assert self._keys_in(self.disk.content(RESULTS)) == self.logged, (
                "there is not one row for each entry"
            )
            numbers = [row["n"] for row in self.rig.rows()]
            assert len(set(numbers)) == len(numbers), "two rows have one number"
            assert not any(name.startswith("upload") for name in self.disk.names(STATE)), "an upload was left"
