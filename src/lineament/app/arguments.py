"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

from lineament.options import Boundary, Scaling, Transfer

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
        help="The mask mixes light; or sRGB values, as only the paper's simulation does.",
        show_default="linear",
        rich_help_panel=LENSLESS,
    ),
]
Detail = Annotated[
    float,
    Option(min=0, max=1, help="How much synthesis. 0 gives the inferred face, with no download."),
]
Device = Annotated[str, Option(help="auto, cpu, cuda, cuda:1, mps, ...", rich_help_panel=MODELS)]
GeneratorFile = Annotated[
    Path | None,
    Option(
        exists=True,
        dir_okay=False,
        metavar="FILE",
        help="MobileStyleGAN's wheel or weights, in place of the download; for the method"
        " template, also NVIDIA's StyleGAN2 or StyleGAN3 pickle.",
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
RecogniserFile = Annotated[
    Path | None,
    Option(
        metavar="FILE",
        help="An ArcFace ONNX file.",
        show_default="SFace",
        rich_help_panel=MODELS,
    ),
]
ScalingOption = Annotated[
    Scaling,
    Option(
        help="Its input: signed is -1 to 1, unit 0 to 1, bytes 0 to 255; signed-bgr for AdaFace.",
        rich_help_panel=MODELS,
    ),
]
Ray = Annotated[
    str | None,
    Option(metavar="ADDRESS", help="Spread the work over a Ray cluster that shares these files."),
]
Unaligned = Annotated[
    bool, Option("--unaligned", help="Move and turn each face within a larger scene first.")
]
Seed = Annotated[int, Option(min=0, help="Seed for random numbers.")]
