"""Real editors, in a terminal, that have the queue open while teaqueue changes it."""

from typing import NamedTuple

import pytest

from tests.commands.test_examples import is_video, make_videos
from tests.support.folder import EIGHT, needs, wait_for
from tests.support.mounts import needs_mount
from tests.support.terminal import Terminal

pytestmark = needs("tmux")


class Keys(NamedTuple):
    start: str
    add_line: list[str]  # Types `mine` as a new first line.
    save: list[str]
    quit: list[str]


VIM = ["ggOmine", "Escape"], [":w!", "Enter"], [":q!", "Enter"]
EDITORS = {
    "vim": Keys("vim -u DEFAULTS -i NONE -c 'set backupskip=' -c 'e queue.txt'", *VIM),
    "vim in place": Keys("vim -u DEFAULTS -i NONE -n -c 'set backupcopy=yes' queue.txt", *VIM),
    "nvim": Keys("nvim --clean -c 'set noautoread' -c 'e queue.txt'", *VIM),
    "nano": Keys("nano --locking queue.txt", ["M-\\", "mine", "Enter"], ["C-s"], ["C-x"]),
    "emacs": Keys("emacs -nw -Q queue.txt", ["mine", "Enter"], ["C-x", "C-s"], ["C-x", "C-c"]),
}
# What they ask when the file has changed on disk.
ANSWERS = {
    "write to it (y/n)": ["y"],
    "continue saving": ["y"],
    "really edit": ["y"],
    "Save anyway": ["yes", "Enter"],
}


class Editor:
    def __init__(self, folder, name):
        self.terminal, self.keys, self._folder = (
            Terminal(str(folder.path), columns=160),
            EDITORS[name],
            folder,
        )
        self.terminal.type(f"{self.keys.start}; echo has-$((1+1))-quit")
        self.terminal.shows("\n" + folder.lines()[1])

    def press(self, keys):
        for key in keys:
            self.terminal.press(key)

    def type_a_line(self):
        self.press(self.keys.add_line)
        self.terminal.shows("mine")

    def save(self, is_saved=lambda lines: "mine" in lines):
        self.press(self.keys.save)
        answered = set()

        def has_saved():
            for question in ANSWERS.keys() - answered:
                if question in self.terminal.screen():
                    answered.add(question)
                    self.press(ANSWERS[question])
            return is_saved(self._folder.lines())

        wait_for(has_saved)

    def quit(self):
        self.press(["Enter"] * (":q!" in self.keys.quit) + self.keys.quit)
        self.terminal.shows("has-2-quit")


@pytest.fixture
def edit():
    editors = []
    yield lambda folder, name: editors.append(Editor(folder, name)) or editors[-1]
    for editor in editors:
        editor.terminal.close()


def each(*names):
    return pytest.mark.parametrize(
        "name", [pytest.param(name, marks=needs(name.split()[0])) for name in names]
    )


@each(*EDITORS)
def test_a_save_after_ctrl_c_repeats_nothing_and_the_users_edit_applies(here, half_done, edit, name):
    run, editor = half_done(), edit(here, name)
    editor.type_a_line()
    here.finish_after_ctrl_c(run, "4")
    assert here.lines() == EIGHT[4:]
    editor.save()
    editor.quit()
    assert here.listed() == ["mine", *EIGHT[4:]]
    assert here.teaqueue("run", "./worker").err.count("4 finished or cancelled lines will not run again") == 1
    assert here.lines("started") == [*EIGHT[:4], "mine", *EIGHT[4:]] and here.lines() == []


@each("vim", "nano")
@pytest.mark.parametrize("verb", ["cancel 6", "front 8", "tidy", "add --front 9", "add 9", "redo 1"])
def test_a_save_does_not_undo_a_verb(here, half_done, edit, name, verb):
    run, editor = half_done(), edit(here, name)
    editor.type_a_line()
    here.teaqueue(*verb.split())
    editor.save()
    run.says("older than teaqueue's changes")
    here.release("4")
    run.ends()
    assert here.lines("started") == [
        *EIGHT[:4],
        "mine",
        *(line for line in EIGHT[4:] if f"cancel {line}" != verb),
    ]
    assert here.lines() == [f"{verb[-1]} #tq: hold"] * verb.startswith(("add", "redo"))


@each("vim", "nano")
def test_with_no_server_a_save_keeps_an_add_and_a_cancel_even_of_a_cron_line(here, edit, name):
    here.fill("a", "b", "tick #tq: cron=@yearly")
    editor = edit(here, name)
    editor.type_a_line()
    here.teaqueue("add", "--priority", "9", "x")
    here.teaqueue("cancel", "tick")
    editor.save()
    editor.quit()
    assert here.teaqueue("run", "cat").out == "mine\na\nb\n"
    assert here.lines() == ["x #tq: priority=9 hold"]


@each("nano", "vim in place")
def test_a_save_in_place_that_looks_like_an_append_does_not_undo_a_cancel(here, edit, name):
    here.fill(*"abc")
    server, editor = here.server(), edit(here, name)
    here.teaqueue("cancel", "c")
    editor.save(lambda lines: "c" in lines)
    server.says("1 finished or cancelled line will not run again")
    assert here.listed() == ["a", "b"]


@each("vim")
def test_a_save_into_a_new_file_is_never_taken_for_an_append(here, edit, name):
    here.fill("b #tq: hold", "a")
    server, editor = here.server(), edit(here, name)
    here.shell("teaqueue-client --exit-when-done true; teaqueue tidy")
    editor.press([":set backupskip= backupcopy=no", "Enter"])
    editor.save(lambda _: "older than" in server.err)
    assert here.listed() == ["b"]


@each("vim")
def test_a_second_save_from_the_same_buffer_undoes_nothing_either(here, edit, name):
    here.fill(*"abc")
    server, editor = here.server(), edit(here, name)
    here.teaqueue("cancel", "c")
    for count in (1, 2):
        editor.save(lambda _, count=count: server.err.count("older than") == count)
        editor.press(["Enter"])
        wait_for(lambda: here.listed() == ["a", "b"])
        here.teaqueue("tidy")


@each("vim")
def test_a_line_that_was_put_back_on_hold_can_be_deleted(here, edit, name):
    here.fill(*"ab")
    server, editor = here.server(), edit(here, name)
    here.teaqueue("add", "x")
    editor.save(lambda lines: "x #tq: hold" in lines)
    editor.press(["Enter", ":e!", "Enter", "Gccmine", "Escape"])
    editor.save()
    assert here.listed() == ["a", "b", "mine"] and server.err.count("older than") == 1


@each("vim")
@pytest.mark.parametrize(
    "removal", ["teaqueue cancel a", "teaqueue-client --exit-when-done true; teaqueue tidy"]
)
def test_a_removed_line_that_is_appended_again_runs(here, edit, name, removal):
    here.fill(*(["a", "b #tq: hold"] if "cancel" in removal else ["b #tq: hold", "a"]))
    here.server(), edit(here, name)
    here.shell(f"{removal}; echo a >> queue.txt")
    assert here.listed() == ["a", "b"]


@each("vim")
def test_after_a_reload_what_the_user_deletes_and_puts_back_stands(here, edit, name):
    here.fill(*"abcde")
    server, editor = here.server(), edit(here, name)
    here.shell("teaqueue add x; teaqueue cancel a b c")
    editor.press([":e!", "Enter", "Gccb", "Escape"])
    editor.save(lambda lines: lines == [*"deb"])
    assert here.listed() == [*"deb"] and "older than" not in server.err


@each("vim")
@pytest.mark.parametrize("ending", ["drained", "quit", "crashed"])
def test_once_the_work_or_the_editor_has_ended_a_line_that_is_put_back_runs_again(here, edit, name, ending):
    here.fill("a", "b", *["bad #tq: at=2999-01-01"] * (ending != "drained"))
    editor = edit(here, name)
    if ending == "crashed":
        here.shell("kill -9 $(od -An -j24 -N4 -tu4 .queue.txt.swp)")
        editor.terminal.shows("has-2-quit")
    here.teaqueue(*(["run", "true"] if ending == "drained" else ["cancel", "a", "b"]))
    if ending == "quit":
        editor.quit()
        here.server().interrupt()
    here.fill("a", "b")
    assert here.teaqueue("run", "cat").out == "a\nb\n"


@needs_mount("sshfs")
@needs("vim", "ffmpeg")
def test_videos_on_sshfs_with_vim_open_throughout(make_folder, mount, edit):
    videos = make_folder("videos", mount("sshfs").point)
    names = [f"vidéo {number}.webm" for number in range(1, 9)]
    make_videos(videos, names)
    videos.shell("find * -iname '*.webm' | sort > queue.txt")
    job = videos.script("job", 'set -e; echo "$1" | ./worker; exec ffmpeg -v error -n -i "$1" "${1%.*}.mp4"')
    editor, command = edit(videos, "vim"), ["teaqueue", "run", "-j2", job, "{}"]
    videos.hold(*names[2:])
    run = videos.start(*command)
    videos.reaches("started", 4)
    editor.press([":g/^/m0", "Enter"])
    editor.save(lambda lines: lines == names[::-1])
    run.says("reordered")
    videos.release(*names[2:4])
    assert set(videos.reaches("started", 6)[4:]) == set(names[6:])
    videos.finish_after_ctrl_c(run, *names[4:])
    assert videos.lines() == [names[5], names[4]]
    editor.press(["Enter"])
    editor.save(lambda lines: len(lines) == 8)
    videos.start(*command).ends()
    assert (
        sorted(videos.lines("started")) == sorted(videos.lines("done.txt")) == names and videos.lines() == []
    )
    assert all(is_video(videos / name.replace("webm", "mp4")) for name in names)
