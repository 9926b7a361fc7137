"""The commands, and how each way of ending becomes a message and an exit status."""

import os
import warnings
from collections.abc import Sequence
from importlib import metadata
from typing import Annotated

import typer

from deccal.cli import INTERRUPTED, PIPE_CLOSED, console
from deccal.cli.audit import audit
from deccal.cli.backtest import backtest
from deccal.cli.decide import decide
from deccal.cli.demo import demo
from deccal.cli.endings import CheckFailed
from deccal.cli.fit import fit
from deccal.cli.flags import with_groups
from deccal.cli.monitor import monitor
from deccal.cli.plugins import plugins
from deccal.cli.predict import predict
from deccal.cli.update import update
from deccal.core.errors import BY, LOGITS, DeccalError, DeccalWarning, Notice
from deccal.tables.jobs.update import ABSENT_ROLE

CHECK_FAILED = 1
BAD_INPUT = 2
BUG = 3
_FLAGS = {BY: "--by", LOGITS: "--logits"}

app = typer.Typer(
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode="rich",
    context_settings={"help_option_names": ["-h", "--help"]},
)
for _command in (demo, audit, fit, predict, decide, update, monitor, backtest, plugins):
    app.command()(with_groups(_command))


def _version(asked: bool) -> None:
    if asked:
        console.write(f"deccal {metadata.version('deccal')}")
        raise typer.Exit


@app.callback()
def _top(
    version: Annotated[
        bool, typer.Option("--version", metavar="", callback=_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Audit a forecast, repair it, and decide with it, for any loss.

    Begin with: deccal demo
    """


def run(arguments: Sequence[str] | None) -> int:
    """Run one command and return its exit status. None stands for the process's own arguments."""
    said: set[str] = set()

    def show(warning: Warning | str, *_: object) -> None:
        message = warning.worded(_FLAGS) if isinstance(warning, Notice) else str(warning)
        if message in said:
            return
        said.add(message)
        is_note = isinstance(warning, Notice) and warning.code == ABSENT_ROLE  # usual in the output of decide
        console.say(message, "" if is_note else "Warning", "bold yellow")

    try:
        with warnings.catch_warnings(action="always", category=DeccalWarning):
            warnings.showwarning = show  # type: ignore[assignment]
            app(args=arguments, prog_name="deccal", windows_expand_args=False)  # a glob may be of columns
    except SystemExit as end:
        if end.code == 1:  # how typer and rich answer a closed pipe, which would read as a failed audit
            return PIPE_CLOSED
        return end.code if isinstance(end.code, int) else 0
    except KeyboardInterrupt:
        return INTERRUPTED
    except CheckFailed as failure:
        return _ended(CHECK_FAILED, str(failure), "Failed")
    except DeccalError as error:
        return _ended(BAD_INPUT, error.worded(_FLAGS))
    except MemoryError:
        return _ended(BAD_INPUT, "Out of memory. Use fewer rows or columns, or a machine with more memory.")
    except OSError as error:
        return _ended(BAD_INPUT, f"Cannot read or write {error.filename or 'a file'}: {error.strerror or error}.")
    except Exception as error:
        if os.environ.get("DECCAL_TRACEBACK"):
            raise
        return _ended(BUG, f"{error!r}. This is a bug in deccal or a plugin. Set DECCAL_TRACEBACK=1 to see where.")
    return 0


def _ended(status: int, message: str, label: str = "Error") -> int:
    console.say(message, label, "bold red")
    return status
