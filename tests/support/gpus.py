"""A sweep over pretend GPUs. A GPU is a folder that a run makes, so two runs cannot have it unnoticed."""

from tests.support.folder import wait_for

_WORKER = """client=$1 line=$2
[ "$line" = merge ] && exec sh -c 'cat results/* > merged'
gpus=$(echo "${CUDA_VISIBLE_DEVICES-}" | tr , ' ')
for gpu in $gpus; do mkdir "gpus/$client-$gpu" || exit 1; done
touch "busy-$client"
while [ -e hold/all ]; do sleep 0.02; done
sleep 0.0$(($$ % 9))
for gpu in $gpus; do rmdir "gpus/$client-$gpu"; done
echo "$line $client $gpus" > "results/$line"
"""
_OPTIONS = {0: "", 1: " #tq: needs=gpu", 2: " #tq: needs=gpu slots=2"}


class Sweep:
    def __init__(self, folder):
        self._folder = folder
        # The lines that any client may take come last, so the one with no GPU has to look past the others.
        counts = [1, 2, 1, 1, 2] * 8 + [0] * 10
        self._gpus_wanted = {f"run{number}": count for number, count in enumerate(counts)}
        folder.fill(
            *(line + _OPTIONS[count] for line, count in self._gpus_wanted.items()), "merge #tq: barrier"
        )
        folder.script("train", _WORKER)
        folder.hold("all")
        for name in ("gpus", "results"):
            (folder / name).mkdir()

    def worker(self, client):
        return ["./train", client, "{}"]

    def let_go_when_busy(self, *clients):
        wait_for(lambda: all((self._folder / f"busy-{client}").exists() for client in clients))
        self._folder.release("all")

    def check(self, **gpus_of_clients):
        assert self._folder.lines() == [] and self._folder.lines("done.txt")[-1] == "merge"
        runs = [row.split() for row in self._folder.lines("merged")]
        assert sorted(line for line, *_ in runs) == sorted(self._gpus_wanted)
        for line, client, *gpus in runs:
            assert set(gpus) <= gpus_of_clients[client], (line, client, gpus)
            assert len(gpus) == self._gpus_wanted[line] or not self._gpus_wanted[line], (line, client, gpus)
        for client, gpus in gpus_of_clients.items():
            assert {gpu for _, where, *used in runs if where == client for gpu in used} == gpus
