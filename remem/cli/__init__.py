"""The `remem` command.

Each module in COMMANDS has `register(subparsers)`, which adds its parsers and gives each a
`run(args)` by `set_defaults`. Modules import Django inside `run`, so that the commands which only
talk to a server start quickly. To fail, raise `Failure`.
"""

import argparse
import os
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import NoReturn

from memories.errors import Refusal
from remem import __version__
from remem.errors import Failure

COMMANDS = (
    "serve",
    "background",
    "setup",
    "open",
    "remember",
    "recall",
    "context",
    "threads",
    "erase",
    "tasks",
    "keys",
    "importing",
    "export",
    "mcp",
    "backup",
    "demo",
    "manage",
)


class Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(2, f"{self.prog}: {message}. See {self.prog} --help.\n")


def build_parser(modules: Sequence[str] = COMMANDS) -> Parser:
    parser = Parser(prog="remem", description="A self-hosted memory server for AI agents.")
    parser.add_argument("--version", action="version", version=f"remem {__version__}")
    parser.set_defaults(run=lambda args: parser.print_help())
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND")
    for name in modules:
        import_module(f"remem.cli.{name}").register(subparsers)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    argv = sys.argv[1:] if argv is None else argv
    # Where a command has a module of its name, the others' imports would only delay it.
    is_alone = bool(argv) and argv[0] in set(COMMANDS) - {"background", "importing"}
    args = build_parser(argv[:1] if is_alone else COMMANDS).parse_args(argv)
    return exit_status(lambda: args.run(args))


def exit_status(command: Callable[[], int | None]) -> int:
    """Run a command, and turn its failure into one line on stderr."""
    try:
        return command() or 0
    except (Failure, Refusal) as failure:
        print("remem:", " ".join(str(failure).splitlines()), file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # as in `remem export | head`; Python flushes stdout once more at exit
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
