"""--dry-run, for teaqueue-client and teaqueue run."""

from teaqueue.api.dry_run import pages_without_writing
from teaqueue.cli.shared.output import tell, write_text
from teaqueue.client.processes.command import BadLine, Command
from teaqueue.core.lines import text_of
from teaqueue.core.text import decode, printable
from teaqueue.engine.settings import Settings
from teaqueue.net.finding import Target


def print_dry_run(command: Command, target: Target, settings: Settings | None) -> int:
    """Returns 1 if a line could not run."""
    has_bad_line = False
    for page in pages_without_writing(target, settings):
        rows = []
        for text in map(text_of, page.lines()):
            try:
                rows.append(decode(command.as_shell(text)))
            except BadLine as error:
                has_bad_line = True
                tell(f"Cannot run {printable(text, 80)}: {error}")
        if not write_text(rows):
            break
    return int(has_bad_line)
