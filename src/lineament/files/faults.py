"""What can be wrong with an input, as one line that names it."""

import contextlib
import os
import traceback
from collections.abc import Iterator

from PIL import Image, UnidentifiedImageError

from lineament.errors import InputError, LineamentError
from lineament.files.quiet import no_warnings

MAX_PIXELS = 120_000_000
_SLIPS = (TypeError, AttributeError, NameError, LookupError, ArithmeticError, AssertionError)
"""What a mistake in a program raises."""
_PARSERS = ("PIL", "tifffile", "numpy", "scipy", "zipfile")
"""These trust what they parse, so a damaged file can make them slip too."""


@contextlib.contextmanager
def reading(source: object) -> Iterator[None]:
    """Turn a decoder's complaint into one line that names the file. Our own faults pass through."""
    name = f"{os.fspath(source)}: " if isinstance(source, str | os.PathLike) else ""
    try:
        with no_warnings():
            yield
    except LineamentError as error:
        raise InputError(f"{name}{error}") from error
    except UnidentifiedImageError as error:
        raise InputError(f"{name}empty, or not a picture in a known format") from error
    except Image.DecompressionBombError as error:
        raise InputError(f"{name}larger than the limit of {_megapixels(MAX_PIXELS)}") from error
    except MemoryError as error:
        raise InputError(f"{name}there is not enough memory to read it") from error
    except Exception as error:
        if _is_our_fault(error):
            raise
        cause = getattr(error, "strerror", None) or f"damaged or unreadable ({error})"
        raise InputError(f"{name}{' '.join(cause.split())}") from error


def _is_our_fault(error: Exception) -> bool:
    """Judged by the error's type, and by how far from our own code it was raised."""
    if isinstance(error, OSError) or type(error).__module__ != "builtins":
        return False
    beyond: list[str] = []
    for frame, _ in traceback.walk_tb(error.__traceback__):
        package = frame.f_globals.get("__name__", "").partition(".")[0]
        beyond = [] if package == "lineament" else [*beyond, package]
    if not beyond or isinstance(error, ImportError) or "keyword argument" in str(error):
        return True
    # The function that we called objects to its arguments; those below it, to the file.
    return isinstance(error, _SLIPS) and sum(package in _PARSERS for package in beyond) < 2


def check_size(height: int, width: int, most_pixels: int = MAX_PIXELS) -> None:
    if height * width > most_pixels:
        raise InputError(f"{width}×{height} is past the limit of {_megapixels(most_pixels)}")
    if min(height, width) <= 0:
        raise InputError("the picture has no pixels")


def _megapixels(pixels: int) -> str:
    return f"{pixels / 10**6:.3g} megapixels"
