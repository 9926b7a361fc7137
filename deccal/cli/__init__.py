"""The command line."""

import io
import os
import signal
import sys
from importlib.util import find_spec
from typing import NoReturn

# As a shell reports SIGINT, SIGPIPE and SIGTERM.
INTERRUPTED = 130
PIPE_CLOSED = 141
TERMINATED = 143


class _Terminated(BaseException):
    """An exception, so that temporary files are removed; and no SystemExit, which a user's code may raise."""


def _terminate(*_: object) -> NoReturn:
    raise _Terminated


def main() -> NoReturn:
    """Run the command in `sys.argv`, and exit with its status."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    # A library that is interrupted while it loads may report a broken installation, and there is nothing to clear up.
    usual = signal.getsignal(signal.SIGINT)
    if usual is signal.default_int_handler:
        signal.signal(signal.SIGINT, lambda *_: os._exit(INTERRUPTED))
    if find_spec("typer") is None:
        sys.exit("deccal was installed without its dependencies, to serve from Python. For commands, install them.")
    try:
        from deccal.cli.app import run

        signal.signal(signal.SIGINT, usual)
        signal.signal(signal.SIGTERM, _terminate)
        status = run(None)
    except KeyboardInterrupt:
        status = INTERRUPTED
    except _Terminated:
        status = TERMINATED
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:  # Python would try again at exit, and complain
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    sys.exit(status)
