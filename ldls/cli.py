"""The `ldls` command: finds each subcommand by its entry point, so the core imports none of them.

A subcommand is a module with `configure(parser)` and `run(args)`. The first line of its docstring is its
summary and the rest follows its options in `--help`. It imports heavy libraries inside `run`.
"""

import argparse
import sys
from collections.abc import Sequence
from importlib import metadata
from typing import NoReturn

from ldls.errors import InputError

BAD_INPUT_STATUS = 2
INTERRUPTED_STATUS = 130


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        self.exit(BAD_INPUT_STATUS, f"{self.prog}: {message}; see `{self.prog} --help`\n")


def _parser() -> argparse.ArgumentParser:
    distribution = metadata.distribution("ldls")
    parser = _Parser(
        prog="ldls",
        description=distribution.metadata["Summary"],
        epilog="Example: ldls evaluate examples/scenarios/edge.yaml",
    )
    parser.add_argument("--version", action="version", version=f"ldls {distribution.version}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for entry in distribution.entry_points.select(group="ldls.commands"):
        module = entry.load()
        summary, _, rest = module.__doc__.partition("\n")
        command = commands.add_parser(
            entry.name,
            help=summary,
            description=summary,
            epilog=rest,
            formatter_class=argparse.RawDescriptionHelpFormatter,
        )
        module.configure(command)
        command.set_defaults(run=module.run)
    return parser


def main(argv: Sequence[str] | None = None) -> int:
    args = _parser().parse_args(argv)
    try:
        return int(args.run(args) or 0)
    except InputError as error:
        print(f"ldls {args.command}: {' '.join(str(error).split())}", file=sys.stderr)
        return BAD_INPUT_STATUS
    except KeyboardInterrupt:
        return INTERRUPTED_STATUS
