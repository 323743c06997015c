"""`streamrec serve`."""

import click

from streamrec.cli.options import COLUMNS, KAFKA, REDIS, Call, command
from streamrec.cli.output import print_json
from streamrec.log_lines import log_to_standard_error

ADDRESS = {
    "http.host": click.Option(["--host"], metavar="ADDRESS", help="[default: 127.0.0.1]"),
    "http.port": click.Option(["--port"], metavar="PORT", help="[default: 8000]"),
}
_WORKERS = {
    "http.workers": click.Option(
        ["--workers"], metavar="N", help="Processes. [default: one a core, at most 4]"
    )
}


@command(ADDRESS, _WORKERS, REDIS, KAFKA, COLUMNS)
def serve(call: Call) -> None:
    """Serve lookups over HTTP, with a console at / and API docs at /docs.

    On loopback, reads need no key and no Kafka. Any other address needs STREAMREC_HTTP_READ_KEY,
    and changes need STREAMREC_HTTP_WRITE_KEY.
    """
    from streamrec.serving.http import server

    log_to_standard_error(call.settings.log_format)
    with server.listen(call.settings.http) as listener:
        if call.as_json:
            print_json({"url": server.url_of(listener)})
        server.serve(call.settings, listener)


COMMANDS = [serve]
