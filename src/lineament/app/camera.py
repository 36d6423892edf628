"""`lineament camera`: design, look at and calibrate a lensless camera."""

from pathlib import Path
from typing import Annotated, Literal

import typer
from typer import Argument, Option

from lineament.app import arguments as shared
from lineament.app.console import say
from lineament.errors import InputError, SettingsError
from lineament.options import Bayer, Mask

app = typer.Typer(help="Design, look at and calibrate a lensless camera.")

BayerOption = Annotated[
    Bayer | None, Option(case_sensitive=False, help="The sensor's colour filter.")
]


@app.command()
def new(
    mask: Annotated[Mask, Argument(help="The kind of pattern.")],
    out: shared.Out,
    sensor: Annotated[str, Option(metavar="WxH", help="The sensor's pixels.")] = "640x480",
    pitch: Annotated[float, Option(help="Pixel pitch, in micrometres.")] = 6.0,
    width: Annotated[
        float | None,
        Option(help="The mask's width, in millimetres.", show_default="half the sensor's height"),
    ] = None,
    feature: Annotated[float, Option(help="Its smallest opening, in micrometres.")] = 24.0,
    constant: Annotated[
        float | None,
        Option(
            help="c, in millimetres, of an existing zone plate that is open where cos(πr²/c²) > 0."
        ),
    ] = None,
    gap: Annotated[float, Option(help="From mask to sensor, in millimetres.")] = 1.0,
    distance: Annotated[float, Option(help="From face to mask, in metres.")] = 0.4,
    bayer: BayerOption = None,
    seed: shared.Seed = 0,
) -> None:
    """Write a mask as mask.svg at true size, with its diffracted PSF and a camera file."""
    try:
        columns, rows = map(int, sensor.lower().replace("×", "x").split("x"))
    except ValueError as error:
        raise SettingsError(f"--sensor takes a size like 640x480, not {sensor!r}") from error
    if not 8 <= min(rows, columns) <= max(rows, columns) <= 10_000:
        raise SettingsError("--sensor takes from 8 to 10000 pixels each way")

    from lineament.calibration.folder import save_design
    from lineament.cameras.design import Design

    across = min(rows, columns) * pitch / 2 if width is None else width * 1e3
    zone = None if constant is None else constant * 1e3
    lengths = pitch, across, feature, gap * 1e3, distance * 1e6
    design = Design(mask, (rows, columns), *lengths, seed, zone)
    path = save_design(design, out, bayer)
    cells, side = design.pattern
    size = f"{len(cells) * side / 1000:.2f} mm wide, {float(cells.mean()):.0%} open"
    say(f"{path}: {size}; the drawing is mask.svg")


@app.command()
def show(
    camera: Annotated[Path, Argument(exists=True, dir_okay=False, help="A camera file, or a PSF.")],
    out: shared.Out = Path(),
) -> None:
    """Draw the PSF, the transfer function and the conditioning."""
    from lineament import lensless_camera, load_camera
    from lineament.evaluation.optics import draw_camera

    loaded = load_camera(camera) if camera.suffix.lower() == ".toml" else lensless_camera(camera)
    say(str(draw_camera(loaded, out / f"{camera.stem}.optics.png")))


def _frames(text: str) -> typer.models.OptionInfo:
    return Option(exists=True, metavar="PATH", help=f"{text} A file or folder; may be repeated.")


@app.command()
def calibrate(
    point: Annotated[
        list[Path], Argument(exists=True, help="Frames of a point source, where the face will be.")
    ],
    out: shared.Out,
    dark: Annotated[list[Path] | None, _frames("Frames with that source off.")] = None,
    white: Annotated[
        list[Path] | None, _frames("Frames of an even white scene, for shading, gain and colour.")
    ] = None,
    faces: Annotated[
        list[Path] | None, _frames("Captures of faces, for shading without a white scene.")
    ] = None,
    bayer: BayerOption = None,
    black_level: Annotated[
        float | None, Option(min=0, help="In counts.", show_default="from --dark")
    ] = None,
    white_level: Annotated[float | None, Option(min=1, help="In counts; 4095 for 12 bits.")] = None,
    curve: shared.CurveOption = None,
    raw_format: shared.RawFormat = None,
    raw_width: shared.RawWidth = None,
    turn: Annotated[
        Literal["0", "90", "180", "270"], Option(help="Degrees anticlockwise to upright.")
    ] = "0",
    mirror: Annotated[bool, Option("--mirror", help="Then swap left and right.")] = False,
) -> None:
    """Write a camera file from a real camera's own frames."""
    from lineament import Restorer
    from lineament.calibration import frames
    from lineament.cameras.loading import with_format
    from lineament.cameras.readout import Readout
    from lineament.files.listing import CAPTURES, list_inputs

    def listed(paths: list[Path] | None, leave_out: list[Path]) -> list[Path]:
        files = [item.path for item in list_inputs(paths or [], CAPTURES, leave_out).inputs]
        if paths and not files:
            raise InputError(f"no frames in {', '.join(map(str, paths))}")
        return files

    points = listed(point, [])
    given = frames.Frames(points, *(listed(paths, points) for paths in (dark, white, faces)))
    readout = Readout(black_level, white_level, bayer, turn=int(turn), mirror=mirror)
    readout = with_format(readout, curve, raw_format, raw_width, None)
    path, notes = frames.calibrate(given, readout, Restorer().finder, out)
    say(f"{path}: {'; '.join(notes)}")
