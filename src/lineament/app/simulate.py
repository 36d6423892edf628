"""`lineament simulate`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from lineament.app import arguments as shared
from lineament.app.arguments import LENSLESS
from lineament.app.console import complain, say, track
from lineament.app.lens import CameraOptions
from lineament.errors import InputError, SettingsError, describe

_DISTANT = "Distant camera"


def simulate(
    inputs: Annotated[
        list[Path], Argument(metavar="INPUT...", readable=False, help="Sharp pictures, or folders.")
    ],
    out: shared.Out,
    condition: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="A benchmark condition, such as dim, cctv-44, motion-64 or room.",
        ),
    ] = None,
    unaligned: shared.Unaligned = False,
    noise: Annotated[float, Option(help="Read noise, in 255ths of white.")] = 0.0,
    electrons: Annotated[
        float | None, Option(help="Shot noise: electrons per pixel for a white scene.")
    ] = None,
    psf: shared.Psf = None,
    camera: shared.CameraFile = None,
    boundary: shared.BoundaryOption = None,
    transfer: shared.TransferOption = None,
    room: Annotated[
        bool,
        Option(
            help="Before a cropped camera, the picture hangs in a lit room; or on black.",
            rich_help_panel=LENSLESS,
        ),
    ] = True,
    bits: Annotated[
        int | None, Option(help="Quantise to this depth.", rich_help_panel=LENSLESS)
    ] = None,
    size: Annotated[
        int | None,
        Option(min=1, help="Pixels along the picture's longer side.", rich_help_panel=_DISTANT),
    ] = None,
    blur: Annotated[
        float, Option(help="Gaussian blur, in those pixels.", rich_help_panel=_DISTANT)
    ] = 0.0,
    jpeg: Annotated[int | None, Option(help="JPEG quality.", rich_help_panel=_DISTANT)] = None,
    seed: shared.Seed = 0,
) -> None:
    """Record pictures through a lensless camera (--psf), a distant one (--size) or a --condition.

    Lensless captures are float32 .npy files; distant pictures are .png files; a burst is a folder.
    """
    lens = CameraOptions(psf, camera, boundary, transfer)
    distant, noisy = (size, blur, jpeg) != (None, 0, None), noise or electrons or bits
    if condition and (camera or boundary or transfer or distant or noisy or not room):
        raise SettingsError(
            "--condition fixes the camera; it takes only --psf, --unaligned and --seed"
        )
    if unaligned and not condition:
        raise SettingsError("--unaligned needs --condition")
    if not condition and (distant if lens.given else bits or size is None):
        raise SettingsError(
            "choose one camera: --psf FILE, --camera FILE, --size N or --condition NAME"
        )

    from dataclasses import replace

    from lineament import DistantCamera, Sensor
    from lineament.evaluation import conditions
    from lineament.evaluation.simulation import Simulation, plan

    if condition:
        simulation = Simulation(
            conditions.condition(condition, conditions.read_mask(psf)), unaligned
        )
    elif loaded := lens.load():
        loaded = replace(loaded, sensor=Sensor(electrons, noise / 255, bits)) if noisy else loaded
        simulation = Simulation(loaded, room=room)
    else:
        sensor = Sensor(electrons, noise / 255, 8)
        simulation = Simulation(DistantCamera((size or 0, size or 0), blur, sensor, jpeg))
    if not (items := plan(inputs, out, lens.own_files())):
        raise InputError(f"no pictures in {', '.join(map(str, inputs))}")
    if not psf and (saved := simulation.save_psf(out)):
        say(f"the mask is in {saved}")
    failed = False
    for item, base in track(items, "Simulating"):
        try:
            say(f"{item.path}: {simulation.record(item.path, base, seed)}")
        except Exception as error:
            failed = True
            complain(f"{item.path}: {describe(error).removeprefix(f'{item.path}: ')}")
    if failed:
        raise Exit(1)
