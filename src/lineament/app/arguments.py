"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Option

from lineament.options import Boundary, Curve, Scaling, Transfer

LENSLESS, MODELS = "Lensless camera", "Models"
STATED = "Lensless camera: what is found from each capture, unless stated"

Out = Annotated[
    Path, Option("--out", "-o", metavar="DIR", file_okay=False, help="Folder for the results.")
]
Psf = Annotated[
    Path | None,
    Option(
        exists=True,
        dir_okay=False,
        metavar="FILE",
        help="The lensless camera's point spread function, or a stack of them by depth.",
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
RawFormat = Annotated[
    str | None,
    Option(
        metavar="NAME",
        help="The frames are picamera2's raw arrays, as in SRGGB10_CSI2P or SBGGR16.",
        rich_help_panel=LENSLESS,
    ),
]
RawWidth = Annotated[
    int | None,
    Option(
        min=8,
        help="Their width in pixels.",
        show_default="up to the zeros that pad each row",
        rich_help_panel=LENSLESS,
    ),
]
BlackLevel = Annotated[
    float | None, Option(min=0, help="Counts with no light.", rich_help_panel=STATED)
]
CurveOption = Annotated[
    Curve | None,
    Option(
        case_sensitive=False,
        help="The tone curve that the frames were saved with.",
        rich_help_panel=STATED,
    ),
]
CornerGain = Annotated[
    float | None,
    Option(help="The sensor's gain in its corners, over its middle's.", rich_help_panel=STATED),
]
Flat = Annotated[
    Path | None,
    Option(
        exists=True,
        dir_okay=False,
        metavar="FILE",
        help="A frame of an even white wall, for that gain. State any black level or curve too.",
        rich_help_panel=STATED,
    ),
]
PsfScale = Annotated[
    float | None, Option(help="Enlarge the PSF so many times.", rich_help_panel=STATED)
]
PsfPlane = Annotated[
    int | None, Option(min=0, help="Which PSF of a stack, from 0.", rich_help_panel=STATED)
]
Refocus = Annotated[
    bool | None,
    Option(help="Rescale the PSF even for a slight gain; or never.", rich_help_panel=STATED),
]
Room = Annotated[
    bool | None, Option(help="Light comes from beyond the field; or none.", rich_help_panel=STATED)
]
Detail = Annotated[
    float,
    Option(min=0, max=1, help="How much synthesis. 0 gives the inferred face, with no download."),
]
Device = Annotated[str, Option(help="auto, cpu, cuda, cuda:1, mps, ...", rich_help_panel=MODELS)]
TextureFile = Annotated[
    Path | None,
    Option(
        exists=True,
        dir_okay=False,
        metavar="FILE",
        help="Another face restorer's ONNX file, such as GFPGAN's, to draw the texture.",
        rich_help_panel=MODELS,
    ),
]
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
