"""The `rltm` command. A subcommand's module is imported only when it runs."""

import importlib
import logging
import os
import sys
from collections.abc import Sequence

from rltm_jax.cli.arguments import make_parser
from rltm_jax.cli.printing import printable
from rltm_jax.errors import InputError, at_command_line
from rltm_jax.progress import showing


class _ToStandardError(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        prefix = "warning: " if record.levelno >= logging.WARNING else ""
        print(printable(prefix + record.getMessage()), file=sys.stderr, flush=True)


def main(argv: Sequence[str] | None = None) -> int:
    arguments = make_parser().parse_args(argv)
    try:
        level = logging.WARNING if arguments.quiet else logging.INFO
        with at_command_line(), showing(_ToStandardError(), level):
            module = importlib.import_module(f"{__name__}.{arguments.module}")
            getattr(module, arguments.command)(arguments)
        sys.stdout.flush()
    except BrokenPipeError:  # as under `| head`; the files are written by now
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except InputError as error:
        return _fail(str(error))
    except OSError as error:
        place = f"{error.filename}: " if error.filename else ""
        return _fail(f"{place}{error.strerror or error}. Check the path, its rights and the disk.")
    except KeyboardInterrupt:
        advice = {"fit": " Add --resume to go on.", "sweep": " Run it again to go on."}
        print(f"Interrupted.{advice.get(arguments.command, '')}", file=sys.stderr)
        return 130
    return 0


def _fail(message: str) -> int:
    print(printable(f"rltm: error: {message}"), file=sys.stderr)
    return 2
