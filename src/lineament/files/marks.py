"""The mark in each result's metadata: which level of detail it holds, and of which input."""

import contextlib
import json
from pathlib import Path

from PIL import Image
from safetensors import SafetensorError, safe_open

from lineament.files.arrays import read_note
from lineament.files.quiet import no_warnings
from lineament.options import Level

LEVEL_KEY, INPUT_KEY = "lineament:level", "lineament:input"
VIDEO_SUFFIX, CODES_SUFFIX, LIGHT_SUFFIX = ".restored.mkv", ".codes.safetensors", ".light"
_DESCRIPTIONS: dict[Level, str] = {
    "measured": "Measured only: a linear solution, with no inferred or synthesised detail.",
    "inferred": "Holds detail inferred by a trained model. It is not evidence of identity.",
    "synthesised": "Holds inferred and synthesised detail. It is not evidence of identity.",
}


def mark(level: Level, input_hash: str) -> dict[str, str]:
    return {
        "Software": "Lineament",
        "Description": _DESCRIPTIONS[level],
        LEVEL_KEY: level,
        INPUT_KEY: input_hash,
    }


def marked_input(path: Path) -> str | None:
    """The hash of the input that a result was made from; None for any other file."""
    with contextlib.suppress(
        OSError, KeyError, TypeError, ValueError, Image.DecompressionBombError, SafetensorError
    ):
        if path.name.endswith(VIDEO_SUFFIX):
            from lineament.files.video import read_comment  # FFmpeg is slow to load.

            return json.loads(read_comment(path))[INPUT_KEY]
        if path.stem.endswith(LIGHT_SUFFIX) and path.suffix in (".npy", ".tiff"):
            return json.loads(read_note(path))[INPUT_KEY]
        if path.name.endswith(CODES_SUFFIX):
            with safe_open(path, "np") as file:
                return file.metadata()[INPUT_KEY]
        with (
            no_warnings(),
            Image.open(path, formats=("PNG", "JPEG")) as image,
        ):
            return (image.info if image.format == "PNG" else json.loads(image.info["comment"]))[
                INPUT_KEY
            ]
    return None
