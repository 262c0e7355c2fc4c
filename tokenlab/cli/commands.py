"""The `tokenlab` command. The module NAME holds a subcommand: `NAME_arguments` and `NAME`.

That function's docstring is the subcommand's help.
"""

import argparse
import errno
import inspect
import io
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module
from pathlib import Path
from typing import NoReturn

from tokenlab.errors import TokenlabError
from tokenlab.files import user_path

COMMANDS = [
    "lab",
    "show",
    "train",
    "compare",
    "audit",
    "fetch",
    "assign",
    "quiz",
    "check",
    "export",
]


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}. See `{self.prog} --help`.\n")


def main(argv: Sequence[str] | None = None) -> int:
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):  # a console need not know every character
            stream.reconfigure(errors="backslashreplace")
    argv = sys.argv[1:] if argv is None else argv
    parser = _Parser(prog="tokenlab", description="A course on how text becomes tokens.")
    commands = parser.add_subparsers(dest="command", required=True)
    for name in [argv[0]] if argv and argv[0] in COMMANDS else COMMANDS:
        module = import_module(f"tokenlab.cli.{name}")
        run = getattr(module, name)
        text = inspect.getdoc(run) or ""
        command = commands.add_parser(name, help=text.partition("\n")[0], description=text)
        command.register("type", Path, user_path)  # Windows' shells leave ~ to the program
        getattr(module, f"{name}_arguments")(command)
        command.set_defaults(run=run)
    args, unknown = parser.parse_known_args(argv)
    if "passed_on" in args:  # a subcommand that starts another program hands it the rest
        args.passed_on = unknown
    elif unknown:
        hint = "" if unknown[0].startswith("-") else ". Put quotes round anything with spaces"
        commands.choices[args.command].error(f"unrecognized arguments: {' '.join(unknown)}{hint}")
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *_, **__: _say(f"warning: {message}")
            return args.run(args) or 0
    except (TokenlabError, OSError) as error:
        if _reader_has_left(error):
            return 0
        _say(str(error))
        return 1
    except KeyboardInterrupt:
        return 130


def _reader_has_left(error: Exception) -> bool:
    """As `head` does, when it has enough. Windows calls a closed pipe an invalid argument."""
    if sys.platform == "win32" and isinstance(error, OSError) and error.errno == errno.EINVAL:
        return not error.filename and not sys.stdout.isatty()
    return isinstance(error, BrokenPipeError)


def _say(message: str) -> None:
    print("tokenlab:", " ".join(message.splitlines()), file=sys.stderr)
