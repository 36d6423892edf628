"""Nothing is lost, nothing leaks, and damaged files are refused by name."""

import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import imagecodecs
import numpy as np
import pytest
import tifffile
import torch
from helpers import psnr, shrink
from PIL import ExifTags, Image, ImageOps

import lineament
from lineament.files.captures import read_frame
from lineament.files.pictures import read_picture
from lineament.networks.weight_files import load_weights, save_weights
from lineament.sparse.dictionary import CoupledDictionary


def command(*arguments, **options):
    return subprocess.Popen(
        [sys.executable, "-m", "lineament", *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        **options,
    )


def rotated(picture, path):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    picture.transpose(Image.Transpose.ROTATE_90).save(path, "PNG", exif=exif)


COPIES = {
    "rotated": rotated,
    "16 bits": lambda picture, path: path.write_bytes(
        imagecodecs.png_encode(np.asarray(picture) * np.uint16(257))
    ),
    "CMYK": lambda picture, path: picture.convert("CMYK").save(path, "TIFF"),
    "alpha": lambda picture, path: picture.convert("RGBA").save(path, "WEBP", lossless=True),
}


@pytest.mark.parametrize("kind", COPIES)
def test_a_copy_in_another_form_gives_the_same_face(plain, face, tmp_path, kind):
    COPIES[kind](shrink(face, 48), tmp_path / "x.JPG")
    got, expected = (
        plain.restore(x).faces[0].array for x in (tmp_path / "x.JPG", shrink(face, 48))
    )
    assert np.abs(got.astype(int) - expected).max() <= 1


def test_very_dark_sixteen_bit_picture_gives_the_same_face_as_dark(plain, face):
    small = np.asarray(shrink(face, 48))
    as_is = lineament.Restorer(replace(plain.settings, as_is=True), plain.networks)
    dark, bright = (as_is.restore(x, aligned=True).faces[0] for x in (small * np.uint16(16), small))
    exposed = plain.restore(small * np.uint16(16), aligned=True).faces[0]
    assert exposed.array[400:800, 350:700].mean() == pytest.approx(
        bright.array[400:800, 350:700].mean(), rel=0.15
    )
    assert psnr((dark.array * (257 / 16)).clip(0, 255).astype(np.uint8), bright.array) > 30
    assert dark.measured_ipd == pytest.approx(bright.measured_ipd, rel=0.1)


def test_result_does_not_depend_on_the_rest_of_the_run(cli, restorer, face, tmp_path):
    for name, side in {"a": 30, "b": 44, "c": 90}.items():
        shrink(face, side).save(tmp_path / f"{name}.png")
    cli("restore", tmp_path, "--aligned", "-o", tmp_path / "out")
    alone = restorer.restore(tmp_path / "b.png", aligned=True).faces[0].array
    assert np.abs(np.asarray(Image.open(tmp_path / "out/b.face1.png"), int) - alone).max() <= 1


def test_callers_array_and_random_state_are_left_alone(face):
    array = np.asarray(shrink(face, 44), np.float32) / 230
    before, state = array.copy(), torch.get_rng_state()
    lineament.Restorer(lineament.Settings(detail=0)).restore(array)
    assert np.array_equal(array, before)
    assert torch.equal(torch.get_rng_state(), state)


def test_saving_from_python_spares_another_inputs_result(plain, face, tmp_path):
    first, second = (plain.restore(shrink(face, side), aligned=True) for side in (30, 40))
    with ThreadPoolExecutor() as pool:
        paths = list(pool.map(lambda result: result.save(tmp_path), [first, second, first]))
    assert paths[0] == paths[2] != paths[1]
    assert [lineament.read_record(path).input.width for path in paths] == [30, 40, 30]


def test_two_runs_share_a_folder_and_an_empty_cache(restorer, face, tmp_path):
    from lineament.networks import downloads

    environment = os.environ | {
        "LINEAMENT_CACHE": str(tmp_path / "cache"),
        "LINEAMENT_MODELS": str(downloads.locate(downloads.GENERATOR).parent),
        "OMP_NUM_THREADS": "1",
    }
    for folder, picture in {"left": face, "right": ImageOps.mirror(face)}.items():
        (tmp_path / folder).mkdir()
        for side in (30, 40, 50):
            shrink(picture, side).save(tmp_path / folder / f"{side}.png")
    runs = [
        command("restore", tmp_path / name, "--aligned", "-o", tmp_path / "out", env=environment)
        for name in ("left", "right")
    ]
    assert [(run.communicate()[1], run.returncode) for run in runs] == [("", 0)] * 2
    records = {path: lineament.read_record(path) for path in (tmp_path / "out").rglob("*.json")}
    assert len({record.input.sha256 for record in records.values()}) == 6
    for path, record in records.items():
        assert (
            Image.open(path.parent / record.faces[0].file).info["lineament:input"]
            == record.input.sha256
        )
    assert [path.suffix for path in (tmp_path / "cache").iterdir()] == [".safetensors"]


def test_what_a_killed_run_left_is_swept_away(cli, face, tmp_path):
    old, fresh = (tmp_path / f".lineament-{name}.partial" for name in "ab")
    old.touch()
    fresh.touch()
    os.utime(old, (0, time.time() - 3600))
    face.save(tmp_path / "x.png")
    cli("restore", tmp_path / "x.png", "--method", "linear", "--aligned", "-o", tmp_path)
    assert (old.exists(), fresh.exists()) == (False, True)


@pytest.mark.parametrize("name", ["é ü 顔", "=1+1", "a.b c", "-dash", os.fsdecode(b"caf\xe9")])
def test_odd_names(cli, face, tmp_path, name):
    if name != os.fsencode(name).decode(errors="ignore") and sys.platform != "linux":
        pytest.skip("only Linux has names that are not Unicode")
    shrink(face, 40).save(tmp_path / f"{name}.png")
    for _ in range(2):
        assert cli("restore", tmp_path, "--detail", 0, "-o", tmp_path)[0] == 0
    (path,) = tmp_path.glob("*.json")
    assert all((tmp_path / file).is_file() for file in lineament.read_record(path).files())


def test_no_network_no_leftovers_and_no_exif(cli, restorer, face, tmp_path, monkeypatch):
    exif = Image.Exif()
    exif[ExifTags.Base.Artist] = "SECRET"
    exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSMapDatum] = "SECRET"
    shrink(face, 60).save(tmp_path / "x.jpg", exif=exif, comment="SECRET")
    (tmp_path / "scratch").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "scratch"))
    monkeypatch.setattr(socket.socket, "connect", lambda *_: pytest.fail("used the network"))
    assert cli("restore", tmp_path / "x.jpg", "-o", tmp_path / "out")[0] == 0
    assert not any(
        b"SECRET" in p.read_bytes() for p in (tmp_path / "out").rglob("*") if p.is_file()
    )
    assert not list((tmp_path / "scratch").iterdir())


@pytest.mark.skipif(sys.platform != "linux", reason="the cap on memory is Linux's")
def test_past_the_limits_comes_a_refusal_within_little_memory(tmp_path):
    import resource

    Image.new("1", (12_000, 12_000)).save(tmp_path / "a.png")
    np.lib.format.open_memmap(tmp_path / "b.npy", "w+", np.uint8, (12_000, 12_000))
    np.savez_compressed(tmp_path / "c.npz", np.broadcast_to(np.uint8(0), (12_000, 12_000)))
    tifffile.imwrite(tmp_path / "d.tif", shape=(12_000, 12_000), dtype=np.uint8)
    np.save(tmp_path / "psf.npy", np.ones((16, 16)))

    def cap():  # One float copy of any of these would pass it.
        resource.setrlimit(resource.RLIMIT_DATA, (10**9, 10**9))
        resource.setrlimit(resource.RLIMIT_CPU, (60, 60))

    environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    run = command(
        "restore",
        tmp_path,
        "--psf",
        tmp_path / "psf.npy",
        "-o",
        tmp_path / "out",
        preexec_fn=cap,
        env=environment,
    )
    errors = run.communicate()[1].splitlines()
    assert ["limit of 120 megapixels" in line for line in errors] == [True] * 4


def test_other_limits(plain, face, monkeypatch):
    with pytest.raises(lineament.InputError, match="64 megapixels"):
        lineament.LenslessCamera(torch.ones(1).expand(1, 8100, 8000))
    with pytest.raises(lineament.InputError, match="scale 16"):
        lineament.restore(np.zeros((700, 700)), scale=16, finder="builtin")
    monkeypatch.setattr("lineament.faces.finder.MAX_FACES", 3)
    with pytest.raises(lineament.InputError, match="limit of 3 faces"):
        plain.restore(np.tile(shrink(face, 60), (2, 2, 1)))


def mutations(content, count=60):
    rng = np.random.default_rng(len(content))
    for _ in range(count):
        damaged = bytearray(
            content[: rng.integers(1, len(content))] if rng.random() < 0.2 else content
        )
        for place in rng.integers(min(len(damaged), 300), size=rng.integers(1, 5)):
            damaged[place] = rng.choice([rng.integers(256), rng.integers(45, 58)])
        yield bytes(damaged)


PIXELS = np.random.default_rng(0).integers(256, size=(12, 14, 3), dtype=np.uint8)
SAMPLES = {
    "x.png": (Image.fromarray(PIXELS).save, read_picture),
    "x.jpg": (Image.fromarray(PIXELS).save, read_picture),
    "x.tif": (lambda path: tifffile.imwrite(path, PIXELS * np.uint16(9)), read_frame),
    "x.npy": (lambda path: np.save(path, PIXELS), read_frame),
    "x.npz": (lambda path: np.savez(path, PIXELS), read_frame),
    "x.toml": (
        lambda path: path.write_text(
            'version=1\ngain=2.5\n[psf]\nfile="psf.npy"\nscale=1.5\noverfills=true\n[sensor]\nsize=[14,12]\nblack_level=10\n[scene]\nturn=90\nfield=0.5'
        ),
        lineament.load_camera,
    ),
    "x.safetensors": (
        lambda path: save_weights(CoupledDictionary(4, 1), path),
        lambda path: load_weights(CoupledDictionary, path),
    ),
}


@pytest.mark.parametrize("name", SAMPLES)
def test_fuzzed_files_are_read_or_refused_in_one_line(tmp_path, capfd, name):
    (write, read), path, refusals = SAMPLES[name], tmp_path / name, []
    np.save(tmp_path / "psf.npy", PIXELS)
    write(path)
    read(path)
    for content in mutations(path.read_bytes(), int(os.environ.get("LINEAMENT_TEST_FUZZ", 100))):
        path.write_bytes(content)
        try:
            read(path)
        except lineament.LineamentError as error:
            refusals.append(str(error))
    assert len(refusals) > 10
    assert all(name in text and len(text.splitlines()) == 1 for text in refusals)
    assert capfd.readouterr().err == ""
