import io
import struct
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from helpers import psnr, shrink
from PIL import Image, ImageCms

import lineament
from lineament.files.atomic import write_atomically
from lineament.files.captures import read_capture
from lineament.files.pictures import read_picture
from lineament.pixels import to_array, to_bytes

DEEP = np.random.default_rng(0).integers(0, 4096, (20, 30, 3)).astype(np.uint16)


@pytest.fixture
def small(face):
    return shrink(face, 96).crop((0, 0, 80, 96))


def read(path):
    return to_bytes(read_picture(path).pixels)


@pytest.mark.parametrize("kind", ["PNG", "TIFF", "BMP", "PPM", "WEBP", "JPEG", "HEIF", "GIF"])
def test_pictures_are_read_by_content(small, tmp_path, kind):
    small.save(
        tmp_path / "x.jpg", kind, **({"quality": 95} if kind in ("WEBP", "JPEG", "HEIF") else {})
    )
    assert psnr(read(tmp_path / "x.jpg"), small) > 33


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("kind", ["png", "tiff", "deep png", "deep tiff"])
def test_rotation_tag(small, tmp_path, orientation, kind):
    undo = {
        2: "FLIP_LEFT_RIGHT",
        3: "ROTATE_180",
        4: "FLIP_TOP_BOTTOM",
        5: "TRANSPOSE",
        6: "ROTATE_90",
        7: "TRANSVERSE",
        8: "ROTATE_270",
    }
    stored = small.transpose(Image.Transpose[undo[orientation]]) if orientation > 1 else small
    exif, path = Image.Exif(), tmp_path / "x"
    exif[0x0112] = orientation
    deep = np.asarray(stored) * np.uint16(257)
    if kind == "deep png":
        content = imagecodecs.png_encode(deep)
        path.write_bytes(content[:33] + chunk(b"eXIf", exif.tobytes()[6:]) + content[33:])
    elif kind == "deep tiff":
        tifffile.imwrite(path, deep, extratags=[(0x0112, "H", 1, orientation)])
    else:
        stored.save(path, kind, exif=exif)
    assert np.array_equal(read(path), small)


def chunk(kind, content):
    return (
        struct.pack(">I", len(content))
        + kind
        + content
        + struct.pack(">I", zlib.crc32(kind + content))
    )


def test_cmyk(small, tmp_path):
    small.convert("CMYK").save(tmp_path / "x.jpg", quality=98)
    assert psnr(read(tmp_path / "x.jpg"), small) > 38


def test_icc_profile_is_applied(small, tmp_path):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = profile.replace(b"rXYZ", b"....").replace(b"bXYZ", b"rXYZ").replace(b"....", b"bXYZ")
    Image.fromarray(np.asarray(small)[..., ::-1]).save(tmp_path / "x.png", icc_profile=swapped)
    assert psnr(read(tmp_path / "x.png"), small) > 48


@pytest.mark.parametrize("values", [DEEP, DEEP[..., 0]], ids=["colour", "grey"])
@pytest.mark.parametrize("kind", ["png", "tiff"])
def test_sixteen_bits_are_kept_and_never_stretched(tmp_path, values, kind):
    imagecodecs.imwrite(tmp_path / f"x.{kind}", np.ascontiguousarray(values))
    for pixels in (
        read_picture(tmp_path / f"x.{kind}").pixels,
        read_capture(tmp_path / f"x.{kind}"),
    ):
        np.testing.assert_allclose(to_array(pixels) * 65535, np.atleast_3d(values), atol=0.01)


@pytest.mark.parametrize("first", [False, True])
@pytest.mark.parametrize(
    "save", [np.save, np.savez, lambda f, a: tifffile.imwrite(f, a, photometric="rgb")]
)
def test_float_captures(tmp_path, first, save):
    values = DEEP.astype(np.float32) - 100.5
    stream = io.BytesIO()
    save(stream, values.transpose(2, 0, 1) if first else values)
    (tmp_path / "x").write_bytes(stream.getvalue())
    assert np.array_equal(to_array(read_capture(tmp_path / "x")), values)


def test_ten_bits_in_sixteen_are_not_taken_for_grey(small):
    assert len(read_picture(np.asarray(small) * np.uint16(4)).pixels) == 3


def test_pickled_array_is_refused(tmp_path):
    np.save(tmp_path / "x.npy", np.array([{}]), allow_pickle=True)
    with pytest.raises(lineament.InputError, match=r"x\.npy"):
        read_capture(tmp_path / "x.npy")


@pytest.mark.parametrize("side", [12_000, 100_000])
@pytest.mark.parametrize("reader", [read_picture, read_capture])
def test_huge_header_is_refused(tmp_path, side, reader):
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0))
    (tmp_path / "x.png").write_bytes(
        b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT", zlib.compress(b"0"))
    )
    with pytest.raises(lineament.InputError, match="limit of 120 megapixels"):
        reader(tmp_path / "x.png")


def test_floats_to_255_are_not_taken_for_white():
    with pytest.raises(lineament.InputError, match="0 to 1"):
        read_picture(np.full((8, 8), 200.0))


def test_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    def fill_disk(path, content):
        path.write_text("half")
        raise OSError(28, "No space left on device")

    write_atomically(tmp_path / "x", b"old")
    monkeypatch.setattr("pathlib.Path.write_bytes", fill_disk)
    with pytest.raises(OSError, match="No space"):
        write_atomically(tmp_path / "x", b"new")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("x", "old")]
