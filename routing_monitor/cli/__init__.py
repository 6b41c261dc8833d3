"""The `study` command. Each subcommand is a thin call to a public function, imported only when it is used."""

import io
import sys

import typer

from routing_monitor.base.errors import InputError, ResourceError, StudyError
from routing_monitor.cli import audit, research, review

_COMMANDS = {
    "Run a study": [
        research.init,
        research.validate,
        research.plan,
        research.register,
        research.amend,
        research.run,
    ],
    "Review a study": [review.verify, review.report, review.export],
    "Audit a served model": [audit.collect, audit.import_, audit.fit, audit.score],
}
_USERS_FAULT = (FileNotFoundError, FileExistsError, IsADirectoryError, NotADirectoryError, PermissionError)

app = typer.Typer(
    help="Pre-registered, verifiable studies of what Mixture-of-Experts routing reveals about backdoors.",
    no_args_is_help=True,
    add_completion=False,
    # Its tracebacks can show local variables, which may hold prompts.
    pretty_exceptions_enable=False,
)
for panel, commands in _COMMANDS.items():
    for command in commands:
        app.command(command.__name__.rstrip("_"), rich_help_panel=panel)(command)  # type: ignore[type-var]


def main(arguments: list[str] | None = None) -> None:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A pipe on Windows is cp1252, which lacks most of Unicode.
            stream.reconfigure(errors="backslashreplace")
    try:
        app(arguments, prog_name="study")
    except StudyError as error:
        _fail(str(error), error.exit_code)
    except OSError as error:
        kind = InputError if isinstance(error, _USERS_FAULT) else ResourceError
        _fail(f"{error.filename}: {error.strerror}." if error.filename else f"{error}.", kind.exit_code)
    except MemoryError:
        _fail("The machine ran out of memory.", ResourceError.exit_code)


def _fail(message: str, code: int) -> None:
    print(message, file=sys.stderr)
    sys.exit(code)
