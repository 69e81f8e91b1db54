"""Which commands there are: the analyzer's own, and those that entry points add."""

import functools
from collections.abc import Callable
from typing import Annotated, Any

import typer

from vetcasa.cli import (
    analysis,
    batch,
    compare,
    device,
    doses,
    host,
    morphology,
    regrade,
    samples,
    scale,
    serve,
    track,
)
from vetcasa.core.errors import InputError
from vetcasa.core.version import VERSION

Command = Callable[..., None]

COMMANDS: dict[str, Command | typer.Typer] = {
    "analyze": analysis.analyze,
    "detect": analysis.detect,
    "track": track.track,
    "measure": analysis.measure,
    "regrade": regrade.regrade,
    "batch": batch.batch,
    "compare": compare.compare,
    "scale": scale.scale,
    "morphology": morphology.morphology,
    "doses": doses.doses,
    "serve": serve.serve,
    "samples": samples.app,
    "host": host.host,
    "demo": analysis.demo,
    "engine": device.engine,
    "doctor": device.doctor,
    "selftest": device.selftest,
    "benchmark": device.benchmark,
}
ENTRY_POINT_GROUP = "vetcasa.commands"


def build_app(requested: str) -> typer.Typer:
    """Build the application. Entry points are slow to find, so a built-in command skips them."""
    app = typer.Typer(add_completion=False, rich_markup_mode=None, pretty_exceptions_enable=False)
    app.callback()(_top_level)
    commands = {requested: COMMANDS[requested]} if requested in COMMANDS else _all_commands()
    for name, command in commands.items():
        if isinstance(command, typer.Typer):
            app.add_typer(command, name=name)
        else:
            app.command(name)(command)
    return app


def _all_commands() -> dict[str, Command | typer.Typer]:
    from importlib.metadata import entry_points

    added = entry_points(group=ENTRY_POINT_GROUP)
    return COMMANDS | {point.name: _needing_extra(point.name, point.load()) for point in added}


def _needing_extra(name: str, command: Command) -> Command:
    @functools.wraps(command)
    def run(**options: Any) -> None:
        try:
            command(**options)
        except ModuleNotFoundError as error:
            cause = f"needs {error.name}, which is not installed"
            raise InputError(name, cause, "run: pip install '.[export]' in the checkout") from error

    return run


def _show_version(asked: bool) -> None:
    if asked:
        typer.echo(f"vetcasa {VERSION}")
        raise typer.Exit


def _top_level(
    version: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Count sperm and measure their motility from microscope video."""
