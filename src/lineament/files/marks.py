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
VERDICT_KEY, XMP_KEY = "lineament:verdict", "XML:com.adobe.xmp"
_XMP = (
    '<?xpacket begin="\ufeff" id="W5M0MpCehiHzreSzNTczkc9d"?><x:xmpmeta xmlns:x="adobe:ns:meta/">'
    '<rdf:RDF xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#"><rdf:Description rdf:about=""'
    ' xmlns:Iptc4xmpExt="http://iptc.org/std/Iptc4xmpExt/2008-02-29/">'
    "<Iptc4xmpExt:DigitalSourceType>"
    "http://cv.iptc.org/newscodes/digitalsourcetype/compositeWithTrainedAlgorithmicMedia"
    '</Iptc4xmpExt:DigitalSourceType></rdf:Description></rdf:RDF></x:xmpmeta><?xpacket end="w"?>'
)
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


def picture_mark(level: Level, input_hash: str, verdict: str = "") -> dict[str, str]:
    """Also with the mark that other software reads, where a model has added anything."""
    more = {VERDICT_KEY: verdict, XMP_KEY: _XMP * (level != "measured")}
    return mark(level, input_hash) | {key: text for key, text in more.items() if text}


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
