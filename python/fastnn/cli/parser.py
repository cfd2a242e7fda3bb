"""From the words of a command line to a request."""

import argparse
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, NamedTuple, NoReturn

import fastnn
from fastnn.cli.commands import COMMANDS, MENUS, Command
from fastnn.cli.options import GENERAL, READING, flag
from fastnn.support.progress import waiting

_ABOUT = """Train and run word2vec, ELMo and BERT on a CPU.
Results are tables on a terminal, and JSON Lines in a pipe."""


class UsageError(Exception):
    """A command line that makes no sense."""


class Request(NamedTuple):
    """A command, with only those arguments and options that were given."""

    command: Command
    given: dict[str, Any]

    @property
    def progress(self) -> bool | None:
        return self.given.get("progress")

    def pick(self, *names: str) -> dict[str, Any]:
        """Keyword arguments for the library, which keeps its defaults for the others."""
        picked = {name: self.given[name] for name in names if name in self.given}
        for name in picked.keys() & {"text_column", "label_column"}:
            picked[name] = picked[name][0] if len(picked[name]) == 1 else tuple(picked[name])
        return picked

    def load(self, kind: Any, *more_options: str) -> Any:
        """MODEL, as `kind.load` opens it."""
        with self.waiting():
            return kind.load(self.given["model"], **self.pick(*READING, *more_options))

    def load_vectors(self) -> "fastnn.WordVectors":
        with self.waiting():
            return fastnn.WordVectors.load(
                self.given["vectors"], **self.pick("limit", "encoding", "revision")
            )

    def waiting(self) -> AbstractContextManager[None]:
        """Shows a terminal that the command is at work. Nothing may be printed meanwhile."""
        return waiting(self.command.name, self.progress)


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        super().__init__(allow_abbrev=False, formatter_class=argparse.RawDescriptionHelpFormatter, **settings)

    def error(self, message: str) -> NoReturn:
        raise UsageError(f"{message}; see {self.prog} --help")


def parse(words: Sequence[str]) -> Request:
    """Prints the help and exits where that is asked for."""
    for command in COMMANDS:
        name = command.name.split()
        if list(words[: len(name)]) == name:
            # Unlike a sub-parser, this takes options between the arguments.
            given = vars(_command_parser(command).parse_intermixed_args(words[len(name) :]))
            return Request(command, {key: value for key, value in given.items() if value is not None})
    overview = _overview()
    overview.parse_args(words or ["--help"])
    raise UsageError("the command must come first; see fastnn --help")


def _command_parser(command: Command) -> _Parser:
    shapes = {None: "{}", "?": "[{}]", "+": "{}...", "*": "[{}...]"}
    usage = [shapes[value.get("nargs")].format(value["metavar"]) for value in command.arguments.values()]
    usage += [f"{_flags(k)[0]} {v['metavar']}" for k, v in command.options.items() if v.get("required")]
    parser = _Parser(
        prog=f"fastnn {command.name}",
        usage=" ".join(["%(prog)s", *usage, "[options]"]),
        description=f"{command.summary}.\n\n{_example(command)}",
    )
    for name, argument in command.arguments.items():
        parser.add_argument(name, **argument)
    for heading, options in (command.groups | {"general": GENERAL}).items():
        group = parser if heading == "options" else parser.add_argument_group(heading)
        for name, option in options.items():
            group.add_argument(*_flags(name), default=None, **option)
    return parser


def _example(command: Command) -> str:
    return f"example:\n  fastnn {command.name} {command.example}".rstrip()


def _flags(name: str) -> list[str]:
    return ["-o", flag(name)] if name == "output" else [flag(name)]


def _overview() -> _Parser:
    """Lists the commands, and explains a wrong one."""
    root = _Parser(prog="fastnn", description=_ABOUT, epilog=_example(COMMANDS[0]))
    root.add_argument("--version", action="version", version=f"fastnn {fastnn.__version__}")
    menus = {"": root.add_subparsers(title="commands", metavar="COMMAND", required=True)}
    for command in COMMANDS:
        menu, _, name = command.name.rpartition(" ")
        if menu not in menus:
            summary, kind = MENUS[menu]
            parser = menus[""].add_parser(menu, help=summary, epilog=_example(command))
            menus[menu] = parser.add_subparsers(title=f"{kind}s", metavar=kind.upper(), required=True)
        menus[menu].add_parser(name, help=command.summary)
    return root
