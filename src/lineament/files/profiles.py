"""Colour management: ICC profiles, inks and CIELAB, to sRGB."""

import contextlib
import io

import numpy as np
from PIL import Image, ImageCms

from lineament.files.stored import Samples, Stored


def in_srgb(stored: Stored) -> Stored:
    """Viewers, too, ignore a profile that is damaged or does not apply."""
    profile, samples = stored.profile, stored.samples
    bands = 1 if samples.shape[2] < 3 else 3
    if not profile or profile[16:20] != (b"GRAY" if bands == 1 else b"RGB ") or _is_srgb(profile):
        return stored
    colour, alpha = samples[..., :bands], samples[..., bands:]
    if samples.dtype == np.uint8 and stored.white == 255:
        image = Image.fromarray(colour[..., 0] if bands == 1 else colour)
        colour, white = np.asarray(image_in_srgb(image, profile)), 255
    else:
        scale, white = np.float32(1 / stored.white), 1
        colour, alpha = _floats_in_srgb(colour * scale, profile), alpha * scale
    return Stored(np.dstack([colour, alpha]) if alpha.size else colour, white, None, stored.remarks)


def image_in_srgb(image: Image.Image, profile: bytes) -> Image.Image:
    with contextlib.suppress(ImageCms.PyCMSError):
        target = ImageCms.createProfile("sRGB")
        return (
            ImageCms.profileToProfile(image, io.BytesIO(profile), target, outputMode="RGB") or image
        )
    return image.convert("RGB")


def from_inks(inks: Samples, profile: bytes | None) -> Samples:
    """sRGB from cyan, magenta, yellow and black, all from 0 to 1."""
    if profile and profile[16:20] == b"CMYK":
        import imagecodecs

        with contextlib.suppress(imagecodecs.CmsError):
            return _transform(inks * 100, profile, "cmyk")  # Little CMS counts ink in per cent.
    return (1 - inks[..., :3]) * (1 - inks[..., 3:])


def from_lab(lab: Samples) -> Samples:
    """sRGB from L*, a* and b* under D50."""
    return _transform(lab, ImageCms.ImageCmsProfile(ImageCms.createProfile("LAB")).tobytes(), "lab")


def _floats_in_srgb(colour: Samples, profile: bytes) -> Samples:
    """Pillow's Little CMS works in 8 bits only."""
    import imagecodecs

    with contextlib.suppress(imagecodecs.CmsError):
        if colour.shape[2] == 1:
            return _transform(colour[..., 0], profile, "gray")
        return _transform(colour, profile, "rgb")
    return colour


def _transform(values: Samples, profile: bytes, space: str) -> Samples:
    import imagecodecs

    return imagecodecs.cms_transform(
        np.ascontiguousarray(values, np.float32),
        profile,
        imagecodecs.cms_profile("srgb"),
        colorspace=space,
        outcolorspace="rgb",
    ).clip(0, 1)


def _is_srgb(profile: bytes) -> bool:
    """Most cameras embed sRGB itself, under one of many names."""
    probe = np.indices((6, 6, 6), np.uint8).reshape(3, 6, 36).transpose(1, 2, 0) * np.uint8(51)
    converted = np.asarray(image_in_srgb(Image.fromarray(probe), profile), int)
    return profile[16:20] == b"RGB " and bool(np.abs(converted - probe).max() <= 1)
