"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

from lineament.options import Boundary, Transfer

LENSLESS, MODELS = "Lensless camera", "Models"

Out = Annotated[
    Path, Option("--out", "-o", metavar="DIR", file_okay=False, help="Folder for the results.")
]
Psf = Annotated[
    Path | None,
    Option(
        exists=True,
        dir_okay=False,
        metavar="FILE",
        help="The lensless camera's point spread function.",
        rich_help_panel=LENSLESS,
    ),
]
CameraFile = Annotated[
    Path | None,
    Option(
        exists=True,
        dir_okay=False,
        metavar="FILE",
        help="A camera file, in place of --psf.",
        rich_help_panel=LENSLESS,
    ),
]
BoundaryOption = Annotated[
    Boundary | None,
    Option(
        help="Light that leaves the sensor is lost, or wraps round.",
        show_default="cropped",
        rich_help_panel=LENSLESS,
    ),
]
TransferOption = Annotated[
    Transfer | None,
    Option(
        help="The capture holds light, or gamma-coded values.",
        show_default="linear",
        rich_help_panel=LENSLESS,
    ),
]
Detail = Annotated[
    float,
    Option(min=0, max=1, help="How much synthesis. 0 gives the inferred face, with no download."),
]
Device = Annotated[str, Option(help="auto, cpu, cuda, cuda:1, ...", rich_help_panel=MODELS)]
GeneratorFile = Annotated[
    Path | None,
    Option(
        exists=True,
        dir_okay=False,
        metavar="FILE",
        help="MobileStyleGAN's wheel or converted weights, in place of the download.",
        rich_help_panel=MODELS,
    ),
]
Weights = Annotated[
    Path | None,
    Option(
        exists=True,
        file_okay=False,
        metavar="DIR",
        help="Weights from 'lineament train', in place of the shipped ones.",
        rich_help_panel=MODELS,
    ),
]
Seed = Annotated[int, Option(min=0, help="Seed for random numbers.")]
