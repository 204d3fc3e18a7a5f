"""teaqueue token."""

from teaqueue.cli.shared import syntax
from teaqueue.cli.shared.output import write_text
from teaqueue.net.token import load_token


@syntax.command("token")
def command() -> None:
    """Print the token, which is made on first use.

    Clients on another host need it, in TEAQUEUE_TOKEN or in their own token file.
    """
    write_text([load_token()])
