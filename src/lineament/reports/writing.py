"""The report's file, and the small pictures beside it."""

import hashlib
import io
import itertools
import json
import os
from functools import cache
from pathlib import Path
from urllib.parse import quote

import jinja2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps

from lineament.files.atomic import write_atomically
from lineament.files.marks import XMP_KEY, mark, picture_mark
from lineament.options import Level

TILE = 160
_SIGNATURE = b'<meta name="generator" content="Lineament '


def strip_path(name: str) -> str:
    """From the report's folder. A result that is made again replaces its own strip."""
    return f"report_files/{hashlib.sha256(os.fsencode(name)).hexdigest()[:20]}.jpg"


def save_strip(
    folder: Path, name: str, pictures: list[NDArray[np.uint8]], level: Level, digest: str
) -> None:
    """Pictures side by side, each in a square tile; small ones keep their own pixels."""
    strip = Image.new("RGB", (TILE * len(pictures), TILE))
    for number, picture in enumerate(pictures):
        method = Image.Resampling.NEAREST if len(picture) < TILE else Image.Resampling.BICUBIC
        strip.paste(
            ImageOps.pad(Image.fromarray(picture), (TILE, TILE), method), (number * TILE, 0)
        )
    stream = io.BytesIO()
    xmp = picture_mark(level, digest).get(XMP_KEY, "").encode()
    strip.save(stream, "JPEG", quality=88, comment=json.dumps(mark(level, digest)), xmp=xmp)
    write_atomically(folder / strip_path(name), stream.getvalue())


@cache
def _templates() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("lineament.reports"),
        autoescape=True,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["url"] = lambda path: "./" + quote(os.fsencode(path))
    return environment


def write_report(folder: Path, kind: str, **content: object) -> Path:
    """As report.html, unless someone else's file, or a report of another kind, has that name."""
    names = itertools.chain(["report.html"], (f"report-{n}.html" for n in itertools.count(2)))
    path = next(folder / name for name in names if _is_ours(folder / name, kind))
    text = _templates().get_template(f"{kind}.html").render(kind=kind, tile=TILE, **content)
    write_atomically(path, text.encode(errors="backslashreplace"))
    return path


def _is_ours(path: Path, kind: str) -> bool:
    if not path.is_file():
        return not path.exists()
    with path.open("rb") as stream:
        return _SIGNATURE + kind.encode() in stream.read(400)
