"""An odd file gives the same pixels as a plain PNG of its picture."""

import io
import os
import struct
import subprocess
import sys

import av
import imagecodecs
import numpy as np
import pillow_heif
import pytest
import scipy.io
import tifffile
from helpers import psnr, shrink
from PIL import Image, ImageOps
from skimage import color

from lineament import InputError
from lineament.files.captures import read_frame
from lineament.files.pictures import read_picture
from lineament.files.video import Video
from lineament.pixels import to_array, to_bytes

RNG = np.random.default_rng(0)
DEEP = RNG.integers(0, 4096, (24, 30, 3)).astype(np.uint16)
DNG_TAGS = [
    (50706, "B", 4, (1, 4, 0, 0)),
    (50708, "s", 0, "Test"),
    # XYZ to linear sRGB: a camera that sees as sRGB does.
    (
        50721,
        "2i",
        9,
        [
            n
            for x in (32406, -15372, -4986, -9689, 18758, 415, 557, -2040, 10570)
            for n in (x, 10000)
        ],
    ),
    (50778, "H", 1, 21),
]
MOSAIC_TAGS = [(33421, "H", 2, (2, 2)), (33422, "B", 4, (0, 1, 1, 2)), (50717, "H", 1, 4095)]


@pytest.fixture(scope="module")
def rgb(face):
    return np.asarray(shrink(face, 96).crop((0, 0, 80, 96)))


@pytest.fixture
def path(tmp_path):
    return tmp_path / "x"


def read(path):
    return to_bytes(read_picture(path).pixels)


def counts(path):
    frame = read_frame(path)
    return np.round(to_array(frame.values) * frame.counts)


def linear(display):
    return np.where(display > 0.04045, ((display + 0.055) / 1.055) ** 2.4, display / 12.92)


def shown(stored, orientation):
    image = Image.fromarray(stored)
    image.getexif()[0x0112] = orientation
    return np.asarray(ImageOps.exif_transpose(image))


@pytest.mark.parametrize("seed", range(60))
def test_any_layout_of_tiff(path, seed):
    rng = np.random.default_rng(seed)
    photometric = rng.choice(["minisblack", "miniswhite", "rgb"]).item()
    bands, has_alpha = 3 if photometric == "rgb" else 1, rng.random() < 0.3
    dtype, bits = [
        ("u1", 8),
        ("u2", 16),
        ("u4", 32),
        ("f2", 0),
        ("f4", 0),
        ("f8", 0),
        ("u1", 4),
        ("u2", 10),
        ("u2", 12),
        ("u2", 14),
    ][seed % 10]
    picture = rng.integers(0, 16, (*rng.integers(5, 40, 2), bands + has_alpha), np.uint8) * 17
    values = picture / 255
    if photometric == "miniswhite":
        values[..., 0] = 1 - values[..., 0]
    values = (np.round(values * (2**bits - 1)) if bits else values).astype(dtype)
    is_packed, is_planar = bits % 8, values.shape[2] > 1 and rng.random() < 0.5
    orientation = int(rng.integers(1, 9))
    tifffile.imwrite(
        path,
        np.moveaxis(values, 2, 0) if is_planar else values.squeeze(),
        photometric=photometric,
        planarconfig="separate" if is_planar else "contig" if values.shape[2] > 1 else None,
        extrasamples=["unassalpha"] if has_alpha else None,
        bitspersample=bits if is_packed else None,
        compression=None if is_packed else rng.choice([None, "lzw", "zlib", "packbits"]),
        tile=(16, 16) if not is_packed and rng.random() < 0.3 else None,
        byteorder="<" if is_packed else rng.choice(["<", ">"]).item(),
        bigtiff=rng.random() < 0.3,
        extratags=[(0x0112, "H", 1, orientation)],
    )
    found, expected = read_picture(path), np.atleast_3d(shown(picture.squeeze(), orientation))
    assert np.array_equal(to_bytes(found.pixels), expected[..., :bands])
    assert (
        np.array_equal(to_bytes(found.alpha), expected[..., -1:]) if has_alpha else not found.alpha
    )
    assert found.remarks == ()


@pytest.mark.parametrize("mode", ["1", "P", "CMYK", "LA", "I;16", "I"])
@pytest.mark.parametrize("compression", [None, "tiff_lzw"])
def test_tiff_as_pillow_writes_it(rgb, path, mode, compression):
    image = Image.fromarray(rgb).convert("L" if mode[0] == "I" else mode)
    expected = np.atleast_3d(image.convert("RGB" if mode in ("P", "CMYK") else "L"))
    if mode[0] == "I":
        image = Image.fromarray(np.asarray(image) * np.uint16(257)).convert(mode)
    image.save(path, "TIFF", compression=compression)
    assert np.array_equal(read(path), expected)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("compression", [None, "jpeg"])
def test_tiff_in_ycbcr(rgb, path, compression, orientation):
    values = rgb if compression else np.asarray(Image.fromarray(rgb).convert("YCbCr"))
    tifffile.imwrite(
        path,
        values,
        photometric="rgb" if compression else "ycbcr",
        compression=compression,
        subsampling=None if compression else (1, 1),
        extratags=[(0x0112, "H", 1, orientation)],
    )
    assert psnr(read(path), shown(rgb, orientation)) > 32


@pytest.mark.parametrize("bits", [8, 16])
def test_tiff_in_lab(rgb, path, bits):
    lab = color.rgb2lab(rgb) * [(2**bits - 1) / 100, 2 ** (bits - 8), 2 ** (bits - 8)]
    tifffile.imwrite(path, lab.round().astype(int).astype(f"u{bits // 8}"), photometric="cielab")
    assert psnr(read(path), rgb) > 38  # scikit-image's white is D65, and TIFF's is D50.


def test_cmyk_tiff_with_a_profile_is_as_pillow_converts_it(rgb, path):
    c, m, y, k = np.indices((2,) * 4)
    lab = np.stack([255 - 70 * c - 60 * m - 20 * y, 40 * (m - c), 40 * y], -1)
    lab = lab * (1 - k[..., None]) + [0, 128, 128]
    ramp, unit = bytes(range(256)), struct.pack(">9i", *np.eye(3, dtype=int).ravel() << 16)
    table = b"mft1\0\0\0\0\4\3\2\0" + unit + ramp * 4 + lab.astype("u1").tobytes() + ramp * 3
    header = struct.pack(">I4xI12s12x4s88x", 144 + len(table), 2 << 24, b"prtrCMYKLab ", b"acsp")
    profile = header + struct.pack(">I4sII", 1, b"A2B0", 144, len(table)) + table
    Image.fromarray(rgb).convert("CMYK").save(path, "TIFF", icc_profile=profile)
    with Image.open(path) as image:
        assert psnr(read(path), read(image)) > 40 > psnr(read(path), rgb)


def test_premultiplied_alpha(rgb, path):
    alpha = np.broadcast_to(np.linspace(0.2, 1, 80)[:, None], (96, 80, 1))
    values = (np.dstack([rgb / 255 * alpha, alpha]) * 65535).round().astype(np.uint16)
    tifffile.imwrite(path, values, photometric="rgb", extrasamples=["assocalpha"])
    assert np.array_equal(read(path), rgb)


def test_a_band_that_is_no_alpha_is_remarked_on(rgb, path):
    values = np.dstack([rgb, rgb[..., 0]])
    tifffile.imwrite(path, values, photometric="rgb", extrasamples=["unspecified"])
    found = read_picture(path)
    assert (found.alpha, found.remarks) == (None, ("only 3 of its 4 bands were read",))
    with pytest.raises(InputError, match="4 bands"):
        read_frame(path)


@pytest.mark.parametrize("kind", ["tiff", "float tiff", "png"])
def test_a_linear_profile_keeps_the_shadows_of_a_deep_file(rgb, path, kind):
    primaries = [0.64, 0.33, 1, 0.3, 0.6, 1, 0.15, 0.06, 1]
    profile = imagecodecs.cms_profile(
        "rgb", whitepoint=[0.3127, 0.329, 1], primaries=primaries, gamma=1.0
    )
    light = linear(rgb / 255).astype(np.float32)
    deep = (light * 65535).round().astype(np.uint16)
    if kind == "png":
        tagged, plain = io.BytesIO(), imagecodecs.png_encode(deep)
        Image.new("RGB", (1, 1)).save(tagged, "PNG", icc_profile=profile)
        chunk = tagged.getvalue()[33 : tagged.getvalue().index(b"IDAT") - 4]
        path.write_bytes(plain[:33] + chunk + plain[33:])
    else:
        values = deep if kind == "tiff" else light
        tifffile.imwrite(path, values, photometric="rgb", iccprofile=profile)
    assert np.abs(read(path).astype(int) - rgb).max() <= 1


@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_grey_profile_and_damaged_profile(path, dtype):
    ramp = np.linspace(0, 1, 256).reshape(16, 16)
    values = (ramp * np.iinfo(dtype).max).round().astype(dtype)
    profile = imagecodecs.cms_profile("gray", gamma=1.0)
    tifffile.imwrite(path, values, iccprofile=profile)
    np.testing.assert_allclose(linear(read(path)[..., 0] / 255), ramp, atol=0.01)
    tifffile.imwrite(path, values, iccprofile=profile[:140])
    np.testing.assert_allclose(read(path)[..., 0] / 255, ramp, atol=1e-6)


@pytest.mark.parametrize("layout", ["thumbnail first", "pyramid", "in a subifd", "mask"])
def test_thumbnails_and_pyramids_are_no_pages(rgb, path, layout):
    with tifffile.TiffWriter(path) as tiff:
        if layout in ("thumbnail first", "in a subifd"):
            tiff.write(rgb[::4, ::4], subfiletype=1, subifds=int(layout == "in a subifd"))
        tiff.write(rgb, subifds=2 if layout == "pyramid" else None)
        for step in (2, 4) if layout == "pyramid" else ():
            tiff.write(rgb[::step, ::step], subfiletype=1)
        if layout == "mask":
            tiff.write(rgb[..., 0] > 9, subfiletype=4, photometric="mask")
    assert np.array_equal(read(path), rgb)
    assert read_picture(path).remarks == ()
    assert np.array_equal(counts(path), rgb)


@pytest.mark.parametrize(("step", "page"), [(1, 1), (4, 2)])
def test_further_pages_are_remarked_on(rgb, path, step, page):
    Image.fromarray(rgb[::step, ::step]).save(
        path, "TIFF", save_all=True, append_images=[Image.fromarray(rgb[::-1])]
    )
    assert read_picture(path).remarks == (f"only page {page} of 2 was read",)
    assert np.array_equal(read(path), rgb if page == 1 else rgb[::-1])
    with pytest.raises(InputError, match="2 pages"):
        read_frame(path)


@pytest.mark.parametrize("kind", ["PNG", "WEBP"])
def test_further_frames_are_remarked_on(rgb, path, kind):
    Image.fromarray(rgb).save(path, kind, save_all=True, append_images=[Image.fromarray(~rgb)])
    assert read_picture(path).remarks == ("only frame 1 of 2 was read",)


def test_a_page_that_leads_back_to_itself_is_one_page(rgb, path):
    tifffile.imwrite(path, rgb, byteorder="<")
    content = bytearray(path.read_bytes())
    link = 10 + 12 * content[8]
    content[link : link + 4] = content[4:8]
    path.write_bytes(content)
    assert np.array_equal(counts(path), rgb)


def test_imagej_channels_are_one_picture(rgb, path):
    tifffile.imwrite(path, np.moveaxis(rgb, 2, 0), imagej=True, metadata={"axes": "CYX"})
    assert np.array_equal(read(path), rgb)
    assert np.array_equal(counts(path), rgb)


def write_dng(path, rgb, orientation=1, stops=0):
    light = linear(rgb / 255) * [0.5, 1, 0.8] / 2**stops
    mosaic = light[..., 1].copy()
    mosaic[::2, ::2], mosaic[1::2, 1::2] = light[::2, ::2, 0], light[1::2, 1::2, 2]
    tags = [
        *DNG_TAGS,
        (50728, "2I", 3, (5, 10, 1, 1, 8, 10)),
        (50730, "2i", 1, (stops, 1)),
        (0x0112, "H", 1, orientation),
    ]
    with tifffile.TiffWriter(path) as tiff:
        tiff.write(rgb[::4, ::4], subfiletype=1, subifds=1, extratags=tags, metadata=None)
        raw = (mosaic * 4095).round().astype(np.uint16)
        tiff.write(raw, photometric="cfa", extratags=MOSAIC_TAGS, metadata=None)


@pytest.mark.parametrize(("orientation", "stops"), [(1, 0), (6, 0), (2, 2)])
def test_dng_as_a_photo(face, path, orientation, stops):
    rgb = np.asarray(face)[:, :200]
    write_dng(path, rgb, orientation, stops)
    assert psnr(read(path), shown(rgb, orientation)) > 36


def write_netpbm(path, values, white, is_text=False):
    kind = (2 if values.ndim == 2 else 3) + (0 if is_text else 3)
    header = f"P{kind}\n# 12 bits\n{values.shape[1]} {len(values)}\n{white}\n".encode()
    text = " ".join(map(str, values.flat)).encode()
    path.write_bytes(
        header + (text if is_text else values.astype(">u2" if white > 255 else "u1").tobytes())
    )


def write_heif(path, values, **options):
    mode = "RGB;16" if values.ndim == 3 else "I;16"
    file = pillow_heif.from_bytes(mode, values.shape[1::-1], (values << 6).tobytes())
    file.save(path, quality=-1, chroma=444, matrix_coefficients=0, **options)


@pytest.mark.parametrize("is_grey", [False, True])
@pytest.mark.parametrize(
    ("kind", "bits"),
    [
        ("pnm", 6),
        ("pnm", 12),
        ("pnm", 16),
        ("text", 6),
        ("text", 12),
        ("jp2", 12),
        ("jp2", 16),
        ("j2k", 10),
        ("tiff", 12),
        ("avif", 10),
        ("avif", 12),
        ("heif", 10),
    ],
)
def test_depth_comes_from_the_file_and_captures_keep_their_counts(path, kind, bits, is_grey):
    white = 2**bits - 1
    values = np.random.default_rng(bits).integers(0, white // 2, (24, 32, 3), np.uint16)
    values = values[..., 0].copy() if is_grey else values
    if kind in ("pnm", "text"):
        write_netpbm(path, values, white, kind == "text")
    elif kind == "tiff":
        tifffile.imwrite(path, values, bitspersample=bits)
    elif kind == "avif":
        path.write_bytes(imagecodecs.avif_encode(values, 100, bitspersample=bits, speed=10))
    elif kind == "heif":
        write_heif(path, values)
    else:
        path.write_bytes(imagecodecs.jpeg2k_encode(values, 0, codecformat=kind, bitspersample=bits))
    expected = np.atleast_3d(values)
    np.testing.assert_allclose(to_array(read_picture(path).pixels), expected / white, atol=1e-6)
    assert (counts(path) == expected).all()


def test_heif_in_pq(path):
    """BT.2408 puts an 18% grey card at 26 cd/m², which is 38% of PQ's range."""
    write_heif(
        path, np.full((32, 32, 3), 389, np.uint16), transfer_characteristics=16, color_primaries=9
    )
    assert linear(read(path) / 255) == pytest.approx(26 / 203, abs=0.004)


@pytest.mark.parametrize("save", [np.save, lambda f, a: tifffile.imwrite(f, a, photometric="rgb")])
@pytest.mark.parametrize("first", [False, True])
def test_four_bands_of_floats_are_rgba_only_if_the_last_is_flat(tmp_path, save, first):
    path, values = tmp_path / "x.npy", np.dstack([DEEP, DEEP[..., 1]]).astype(np.float32)
    save(path, np.moveaxis(values, 2, 0) if first else values)
    with pytest.raises(InputError, match="4 bands"):
        read_frame(path)
    values[..., 3] = 1
    save(path, np.moveaxis(values, 2, 0) if first else values)
    assert np.array_equal(counts(path), DEEP)


BYTES = (DEEP >> 4).astype(np.uint8)
WRITERS = {
    "x.png": lambda path: imagecodecs.imwrite(path, DEEP),
    "x.jpg": Image.fromarray(BYTES).save,
    "x.jp2": lambda path: path.write_bytes(imagecodecs.jpeg2k_encode(DEEP)),
    "x.ppm": lambda path: write_netpbm(path, DEEP, 4095),
    "text.ppm": lambda path: write_netpbm(path, DEEP, 4095, True),
    "x.tif": lambda path: tifffile.imwrite(path, DEEP),
    "tiled.tif": lambda path: tifffile.imwrite(path, DEEP, tile=(16, 16), compression="lzw"),
    "palette.tif": Image.fromarray(BYTES).convert("P").save,
    "alpha.tif": Image.fromarray(BYTES).convert("RGBA").save,
    "x.dng": lambda path: write_dng(path, BYTES),
    "x.npy": lambda path: np.save(path, DEEP),
    "x.npz": lambda path: np.savez(path, DEEP),
    "x.mat": lambda path: scipy.io.savemat(path, {"frame": DEEP}),
}


@pytest.mark.parametrize("name", WRITERS)
def test_a_frame_past_the_limit_is_refused_before_it_is_decoded(tmp_path, monkeypatch, name):
    path = tmp_path / name
    WRITERS[name](path)
    assert read_frame(path, 24 * 30).values.shape[1:] == (24, 30)
    for decoder in (
        "PIL.ImageFile.ImageFile.load",
        "lineament.files.decoding.read_deep",
        "lineament.files.pictures.from_array",
        "tifffile.TiffPage.asarray",
        "rawpy.imread",
        "scipy.io.loadmat",
        "numpy.lib.npyio.NpzFile.__getitem__",
    ):
        monkeypatch.setattr(decoder, lambda *_, **__: pytest.fail("decoded"))
    with pytest.raises(InputError, match="past the limit"):
        read_frame(path, 24 * 30 - 1)


@pytest.mark.parametrize("name", WRITERS)
def test_a_file_cut_short_is_refused(tmp_path, name):
    path = tmp_path / name
    WRITERS[name](path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size * 9 // 10])
    with pytest.raises(InputError, match=name):
        read_frame(path)


@pytest.mark.parametrize("name", [name for name in WRITERS if name != "x.mat"])
def test_fuzzed_files_are_read_or_refused_in_one_line(tmp_path, name):
    path, rng, refusals = tmp_path / name, np.random.default_rng(1), []
    WRITERS[name](path)
    content = np.fromfile(path, np.uint8)
    for number in range(int(os.environ.get("LINEAMENT_TEST_FUZZ", 60))):
        damaged = content.copy()
        damaged[rng.integers(300, size=3)] = rng.integers(rng.choice([13, 256]), size=3)
        damaged.tofile(path)
        try:
            (read_picture if number % 2 else read_frame)(path)
        except InputError as error:
            refusals.append(str(error))
    assert refusals
    assert all(name in text and len(text.splitlines()) == 1 for text in refusals)


def test_a_wrong_call_is_not_called_damage(tmp_path, monkeypatch):
    for name in ("x.tif", "x.jpg"):
        WRITERS[name](tmp_path / name)
    for library, function, call in (
        (av, "open", lambda: list(Video(tmp_path / "x.jpg"))),
        (Image, "open", lambda: read_picture(tmp_path / "x.jpg")),
        (tifffile.TiffPage, "asarray", lambda: read_frame(tmp_path / "x.tif")),
    ):
        real = getattr(library, function)
        monkeypatch.setattr(library, function, lambda *a, f=real, **k: f(*a, gone=1, **k))
        with pytest.raises(TypeError, match="gone"):
            call()


@pytest.mark.parametrize("fault", [AttributeError, IndexError, ImportError, NameError])
def test_a_slip_of_ours_is_not_called_damage(tmp_path, monkeypatch, fault):
    def slip(_):
        raise fault

    WRITERS["x.jpg"](tmp_path / "x.jpg")
    monkeypatch.setattr("lineament.files.pictures.in_srgb", slip)
    with pytest.raises(fault):
        read_picture(tmp_path / "x.jpg")


def test_a_wrong_argument_is_not_called_damage(hopper, monkeypatch):
    monkeypatch.setattr("lineament.files.decoding._FORMATS", 7)
    with pytest.raises(TypeError):
        read_picture(hopper)


def test_a_usual_photo_loads_no_other_decoder(hopper):
    code = (
        "import sys, pathlib; from lineament.files import captures, listing, pictures;"
        "path = pathlib.Path(sys.argv[1]); listing.is_video(path); pictures.read_picture(path);"
        "sys.exit(' '.join({'av', 'imagecodecs', 'rawpy', 'tifffile'} & set(sys.modules)) or 0)"
    )
    subprocess.run([sys.executable, "-c", code, hopper], check=True)


def test_the_named_cases_show_one_picture(shared):
    folder = shared / "data/cases/files"
    with Image.open(folder / "two-pages.tif") as image:
        image.seek(1)
        colour, grey = np.array(image), np.atleast_3d(image.convert("L"))
    for name in ("planar.tif", "float.tif", "thumbnail-first.tif"):
        assert psnr(read(folder / name), colour) > 50, name
    for name in ("white-is-zero.tif", "grey12.tif"):
        assert psnr(read(folder / name), grey) > 40, name
    assert read(folder / "preview-first.dng").shape == (96, 96, 3)
    assert read_picture(folder / "two-pages.tif").remarks == ("only page 1 of 2 was read",)
    deep = np.frombuffer((folder / "deep.ppm").read_bytes()[15:], ">u2").reshape(96, 96, 3)
    assert np.array_equal(counts(folder / "deep.ppm"), deep)
    assert np.array_equal(counts(folder / "deep.jp2"), deep)
