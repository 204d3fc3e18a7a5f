"""--dry-run, for teaqueue-client and teaqueue run."""

import itertools
from collections.abc import Iterable, Iterator

from teaqueue.cli.shared.output import tell, write_text
from teaqueue.client.commands.command import Command
from teaqueue.client.processes.batch_size import batches_for_a_dry_run
from teaqueue.core.columns import Layout
from teaqueue.core.line_values import BadLine
from teaqueue.core.lines import text_of
from teaqueue.core.text import decode, printable

_ROWS_IN_A_WRITE = 100


def print_dry_run(command: Command, layout: Layout, pages: Iterable[list[bytes]]) -> int:
    """Returns 1 if a line could not run."""
    recipe, bad_lines = command.recipe(layout), itertools.count()

    template, owners = command.out_template(layout), dict[str, bytes]()

    def check_file(text: bytes) -> None:
        from teaqueue.client.commands.out_template import clash, located

        assert template
        template.check_replacing(name := template.name_for(text), text, recipe)
        if (owner := owners.setdefault(located(name), text)) != text:
            raise clash(name, decode(owner))

    def runnable(texts: Iterable[bytes]) -> Iterator[bytes]:
        for text in texts:
            try:
                recipe.for_lines([text], 0)
                if template:
                    check_file(text)
            except BadLine as error:
                next(bad_lines)
                tell(f"Cannot run {printable(text, 80)}: {error}")
            else:
                yield text

    def row_for(batch: list[bytes]) -> str:
        name = template.name_for(batch[0]) if template else ""
        return decode(recipe.as_shell(batch, f"./{name}" if name.startswith("-") else name))

    texts = (text_of(line) for page in pages for line in page)
    rows = map(row_for, batches_for_a_dry_run(runnable(texts), command.style.max_args))
    while (some := list(itertools.islice(rows, _ROWS_IN_A_WRITE))) and write_text(some):
        pass
    return int(next(bad_lines) > 0)
