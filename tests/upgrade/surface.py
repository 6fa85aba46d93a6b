"""Prints what a program may rely on, one line each, for whichever evenmatch is installed."""

import inspect
from importlib import import_module

import evenmatch
from evenmatch.cli import main
from evenmatch.schemas import records
from evenmatch.streams import client


def of_callable(name, function):
    yield name
    for place, each in enumerate(inspect.signature(function).parameters.values()):
        if each.kind in (each.POSITIONAL_ONLY, each.POSITIONAL_OR_KEYWORD):
            yield f"{name} takes {each.name} in place {place}"
        yield f"{name} takes {each.name}"
        if each.default is not each.empty:
            yield f"{name} does without {each.name}"


def of_class(kind):
    yield kind.__name__
    if hasattr(kind, "__struct_fields__") or kind is evenmatch.Matcher or "Client" in kind.__name__:
        yield from of_callable(kind.__name__, kind)
    for name, member in inspect.getmembers(kind):
        if not name.startswith("_"):
            full = f"{kind.__name__}.{name}"
            is_function = inspect.isfunction(member) or inspect.ismethod(member)
            yield from of_callable(full, member) if is_function else [full]


def of_command(name):
    module = import_module(
        f"evenmatch.cli.{name}_" if name == "import" else f"evenmatch.cli.{name}"
    )
    command = getattr(module, "command", None)
    if inspect.isfunction(command):  # The last release has typer in place of click.
        import typer

        app = typer.Typer(add_completion=False)
        app.command(name)(command)
        command = typer.main.get_command(app)
    for each in getattr(command, "params", ()):
        yield from (f"evenmatch {name} {flag}" for flag in each.opts if flag.startswith("-"))
        if each.envvar:
            yield f"evenmatch {name} reads {each.envvar}"


def lines():
    public = [getattr(evenmatch, name) for name in evenmatch.__all__]
    public += [getattr(client, name) for name in client.__all__]
    public += [each for each in vars(records).values() if hasattr(each, "__struct_fields__")]
    for kind in public:
        yield from of_class(kind)
    for name in main.COMMANDS:
        yield from of_command(name)


if __name__ == "__main__":
    print(*sorted(set(lines())), sep="\n")
