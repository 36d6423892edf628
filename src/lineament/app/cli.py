"""The `lineament` command. Each subcommand imports torch only once it runs."""

import io
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from lineament.app import camera, demo, evaluate, restore, serve, simulate, train
from lineament.app.console import complain
from lineament.app.process import tune_process
from lineament.errors import LineamentError, SettingsError

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
for command in (restore.restore, demo.demo, serve.serve, simulate.simulate, evaluate.evaluate):
    app.command()(command)
app.add_typer(camera.app, name="camera")
app.add_typer(train.app, name="train")


def _show_version(wanted: bool) -> None:
    if wanted:
        print(f"lineament {version('lineament')}")
        raise typer.Exit


@app.callback()
def _root(
    _: Annotated[
        bool,
        typer.Option("--version", callback=_show_version, is_eager=True, help="Show the version."),
    ] = False,
) -> None:
    """Turn a lensless capture or a distant photo into a 1024-pixel face of the same person.

    Inferred and synthesised detail is an estimate, never evidence of who someone is.
    """


def run(arguments: list[str]) -> int:
    """The exit status: 0 when all was handled, 1 when something failed, 2 for a wrong call."""
    try:
        return int(app(arguments or ["--help"], prog_name="lineament", standalone_mode=False) or 0)
    except typer.TyperException as error:
        complain(f"{error.format_message()} (see --help)")
        return 2
    except LineamentError as error:
        complain(str(error))
        return 2 if isinstance(error, SettingsError) else 1
    except OSError as error:
        complain(f"{error.filename}: {error.strerror}" if error.filename else str(error))
        return 1


def main() -> None:
    tune_process()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    sys.exit(run(sys.argv[1:]))
