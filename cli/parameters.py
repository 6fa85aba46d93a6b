"""What the commands add to click: help for arguments, and ranges that refuse NaN."""

from collections.abc import Callable
from math import isnan
from pathlib import Path
from typing import Any, TypeVar

import click

_Function = TypeVar("_Function", bound=Callable[..., Any])

PATH = click.Path(path_type=Path)


class Command(click.Command):
    """Its help describes its arguments too, and gives each option's default and variable."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # In a list of commands, click would cut the first sentence short.
        self.short_help = (self.help or "").partition("\n\n")[0]
        for option in self.params:
            if isinstance(option, click.Option):
                option.show_default, option.show_envvar = not option.is_flag, True

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        arguments = [each for each in self.params if isinstance(each, _Argument) and each.help]
        if arguments:
            with formatter.section("Arguments"):
                formatter.write_dl([(each.make_metavar(ctx), each.help) for each in arguments])
        super().format_options(ctx, formatter)


class Group(click.Group):
    command_class = Command


class _Argument(click.Argument):
    def __init__(self, *args: Any, help: str = "", **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.help = help


def argument(name: str, **options: Any) -> Callable[[_Function], _Function]:
    """As `click.argument`, and it takes `help`."""
    return click.argument(name, cls=_Argument, **options)


class Number(click.FloatRange):
    """NaN would pass every bound."""

    name = "number"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        number = super().convert(value, param, ctx)
        if isnan(number):
            self.fail("it must be a number", param, ctx)
        return number
