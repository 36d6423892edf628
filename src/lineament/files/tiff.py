"""TIFF through tifffile: which pages are pictures, and what each one's samples mean."""

import math
from dataclasses import replace
from pathlib import Path

import imagecodecs
import numpy as np
from tifffile import (
    COMPRESSION,
    EXTRASAMPLE,
    PHOTOMETRIC,
    PLANARCONFIG,
    TiffFile,
    TiffPage,
    TiffPages,
)

from lineament.errors import InputError
from lineament.files.faults import MAX_PIXELS, check_size
from lineament.files.profiles import from_inks, from_lab
from lineament.files.stored import Samples, Stored, upright

_BANDS: dict[int, int] = {
    PHOTOMETRIC.RGB: 3,
    PHOTOMETRIC.SEPARATED: 4,
    PHOTOMETRIC.YCBCR: 3,
    PHOTOMETRIC.CIELAB: 3,
    PHOTOMETRIC.ICCLAB: 3,
}
_MOST_BANDS = 5
"""Four inks and alpha."""
_ALPHA = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
_PREVIEW_OR_MASK = 0b101
"""Of NewSubfileType's bits."""


def read_tiff(path: Path, most_pixels: int = MAX_PIXELS) -> Stored | None:
    """The file's first picture, as a photo; None for a raw one, which must be developed."""
    with TiffFile(path) as tiff:
        pages = full_pages(tiff)
        if tiff.pages.first.is_dng or pages[0].photometric == PHOTOMETRIC.CFA:
            return None
        if are_colour_planes(tiff, pages, "C"):
            return read_planes(pages, most_pixels)
        # Some programs do not mark their thumbnails.
        areas = [page.imagelength * page.imagewidth for page in pages]
        least = max(areas) / 3
        number = next(n for n, area in enumerate(areas) if area >= least)
        stored = read_page(pages[number], most_pixels)
    left = (f"only page {number + 1} of {len(pages)} was read",) if len(pages) > 1 else ()
    return replace(stored, remarks=left + stored.remarks)


def full_pages(tiff: TiffFile) -> list[TiffPage]:
    """In order, and without thumbnails, masks or a pyramid's smaller levels. None is decoded."""
    pages = [page for top in _chain(tiff.pages) for page in (top, *_chain(top.pages))]
    if not pages or not all(_is_sound(page) for page in pages):
        raise InputError("damaged or cut short")
    full = [page for page in pages if all(page.shaped) and not page.subfiletype & _PREVIEW_OR_MASK]
    return full or [max(pages, key=lambda page: math.prod(page.shaped))]


def _chain(pages: TiffPages | None) -> list[TiffPage]:
    """In a damaged file a page can lead back to an earlier one, which tifffile follows for ever."""
    found: dict[int, TiffPage] = {}
    for page in () if pages is None else pages:
        if page.offset in found:
            break
        found[page.offset] = page.aspage()
    return list(found.values())


def _is_sound(page: TiffPage) -> bool:
    """tifffile hands on whatever a damaged tag holds."""
    coding = (page.subfiletype, page.photometric, page.compression, page.samplesperpixel)
    sizes = (page.tilelength, page.tilewidth, page.tiledepth, *page.shaped)
    places = (*page.dataoffsets, *page.databytecounts)
    return all(isinstance(number, int | np.integer) for number in (*coding, *sizes, *places))


def are_colour_planes(tiff: TiffFile, pages: list[TiffPage], axes: str) -> bool:
    """Whether three grey pages lie along one of `axes`: C for channels, Q for an unnamed axis."""
    return (
        len(pages) == 3
        and all(page.shaped == pages[0].shaped and page.samplesperpixel == 1 for page in pages)
        and tiff.series[0].axes in [f"{axis}YX" for axis in axes]
    )


def read_planes(pages: list[TiffPage], most_pixels: int) -> Stored:
    planes = [read_page(page, most_pixels) for page in pages]
    return replace(planes[0], samples=np.dstack([plane.samples for plane in planes]))


def read_page(page: TiffPage, most_pixels: int = MAX_PIXELS) -> Stored:
    _check(page, most_pixels)
    orientation = page.tags.valueof("Orientation")
    profile = page.iccprofile if isinstance(page.iccprofile, bytes) else None
    is_jpeg = page.compression == COMPRESSION.JPEG and page.planarconfig == PLANARCONFIG.CONTIG
    if page.photometric in (PHOTOMETRIC.LOGL, PHOTOMETRIC.LOGLUV) or (
        page.photometric == PHOTOMETRIC.YCBCR and not is_jpeg
    ):
        return Stored(upright(_through_libtiff(page, orientation), orientation), 255, profile)

    planes = page.asarray(squeeze=False)[:, 0]
    samples = np.moveaxis(planes, 0, 2).reshape(page.imagelength, page.imagewidth, -1)
    white = _white(page, samples)
    samples = samples.astype(np.uint8) if samples.dtype == bool else samples
    colour, alpha, remarks = _split(page, samples)
    if alpha.size and page.extrasamples[:1] == (EXTRASAMPLE.ASSOCALPHA,):
        plain = colour * (np.float32(white) / np.where(alpha > 0, alpha, np.float32(np.inf)))
        is_float = samples.dtype.kind == "f"
        colour = (plain if is_float else plain.round().clip(0, white)).astype(samples.dtype)
    colour, new_white = _grey_or_rgb(page, colour, white, profile)
    if alpha.size:
        alpha = alpha if new_white == white else (alpha * (new_white / white)).astype(colour.dtype)
        colour = np.dstack([colour, alpha])
    return Stored(upright(colour, orientation), new_white, profile, remarks)


def _check(page: TiffPage, most_pixels: int) -> None:
    check_size(page.imagelength, page.imagewidth, most_pixels)
    if page.is_tiled:
        check_size(page.tilelength * page.tiledepth, page.tilewidth)
    if page.imagedepth > 1:
        raise InputError(f"holds a volume of {page.imagedepth} slices; save the one that is meant")
    if page.samplesperpixel > _MOST_BANDS:
        raise InputError(not_colour(page))
    if page.dtype is None or page.dtype.kind not in "buif":
        raise InputError("its samples are of a type that no picture has")
    check_whole(page)


def check_whole(page: TiffPage) -> None:
    """Decoders fill in what is missing with zeros."""
    ends = [sum(part) for part in zip(page.dataoffsets, page.databytecounts, strict=False)]
    if len(ends) < math.prod(page.chunked) or max(ends, default=0) > page.parent.filehandle.size:
        raise InputError("damaged or cut short")


def not_colour(page: TiffPage) -> str:
    return f"its {page.samplesperpixel} bands are not grey, RGB or RGBA; save those that are meant"


def _white(page: TiffPage, samples: Samples) -> int:
    if samples.dtype.kind == "f":
        return 1
    if samples.dtype == np.int32 and samples.max() <= 65535:  # How Pillow saves 16 bits.
        return 65535
    # tifffile widens unequal bands, such as 5-6-5, to their type.
    bits = page.bitspersample if isinstance(page.bitspersample, int) else 8 * samples.itemsize
    return 2 ** (bits - (samples.dtype.kind == "i")) - 1


def _split(page: TiffPage, samples: Samples) -> tuple[Samples, Samples, tuple[str, ...]]:
    """Colour; alpha, with no band if there is none; and a remark on any other bands."""
    count, kinds = samples.shape[2], page.extrasamples
    bands = _BANDS.get(page.photometric, 1)
    if bands == 1 and count > 1 and not (count == 2 and kinds[:1] and kinds[0] in _ALPHA):
        if count != 3 or page.photometric == PHOTOMETRIC.PALETTE:
            raise InputError(not_colour(page))
        bands = 3  # GDAL and others call deep RGB grey with two more bands.
    if count < bands:
        raise InputError(not_colour(page))
    # OpenCV does not name its alpha.
    has_alpha = count > bands and (kinds[0] in _ALPHA if kinds else samples.dtype.kind == "u")
    used = bands + has_alpha
    remarks = (f"only {used} of its {count} bands were read",) if used < count else ()
    return samples[..., :bands], samples[..., bands:used], remarks


def _grey_or_rgb(
    page: TiffPage, colour: Samples, white: int, profile: bytes | None
) -> tuple[Samples, int]:
    match page.photometric:
        case PHOTOMETRIC.MINISWHITE if "PhotometricInterpretation" in page.tags:
            return white - colour, white
        case PHOTOMETRIC.PALETTE:
            table = page.colormap
            is_table = isinstance(table, np.ndarray) and table.ndim == 2 and table.size > 0
            if table is None or not is_table or colour.dtype.kind != "u":
                raise InputError("its palette is damaged")
            table = table.astype(np.uint16)
            # The table should have 16 bits, but many programs put 8 in its low or high byte.
            table = table // 256 if not (table % 256).any() else table
            rgb = table.T.take(colour[..., 0], axis=0, mode="clip")
            return (rgb.astype(np.uint8), 255) if table.max() < 256 else (rgb, 65535)
        case PHOTOMETRIC.SEPARATED:
            rgb = from_inks(colour / np.float32(white), profile)
            return (
                ((rgb.clip(0, 1) * white).round().astype(colour.dtype), white)
                if white > 1
                else (rgb, 1)
            )
        case PHOTOMETRIC.CIELAB | PHOTOMETRIC.ICCLAB if colour.dtype.kind == "u":
            chroma = colour[..., 1:] * np.float32(256 / (white + 1))
            is_signed = page.photometric == PHOTOMETRIC.CIELAB
            chroma = (chroma + 128 * is_signed) % 256 - 128
            return from_lab(np.dstack([colour[..., :1] * np.float32(100 / white), chroma])), 1
        case PHOTOMETRIC.CIELAB | PHOTOMETRIC.ICCLAB | PHOTOMETRIC.ITULAB:
            raise InputError("this coding of L*a*b* is not read; save it as RGB")
    return colour, white


def _through_libtiff(page: TiffPage, orientation: object) -> Samples:
    """RGB as it lies in the file, for the codings that tifffile leaves as they are."""
    if page.is_subifd:
        raise InputError("this coding is not read from a SubIFD; save it as RGB")
    file = page.parent.filehandle
    file.seek(0)
    try:
        rgb = imagecodecs.tiff_decode(file.read(), index=page.index, asrgb=True)[..., :3]
    except IndexError as error:  # libtiff could not parse the page.
        raise InputError("damaged or cut short") from error
    # libtiff flips as the tag says, but never transposes; the same flip again undoes that.
    flips = next((n for n in range(1, 5) if orientation in (n, n + 4)), 1)
    return upright(rgb, flips)
