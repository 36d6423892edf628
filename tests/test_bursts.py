import json
from dataclasses import replace

import numpy as np
import pytest
from helpers import psnr, shrink, tensor
from PIL import Image, ImageDraw

import lineament
from lineament.cameras.masks import contour_mask
from lineament.evaluation.conditions import condition
from lineament.faces.alignment import Square, crop
from lineament.faces.registration import Reference, worths
from lineament.pixels import to_bytes

CCTV = lineament.DistantCamera((44, 44), 0.5, lineament.Sensor(read_noise=4 / 255, bits=8), 70)


@pytest.fixture(scope="module")
def frames(face):
    return condition("burst-44").shoot(tensor(face), np.random.default_rng(0)).frames


def fused(restorer, frames, camera=None, **options):
    (found,) = restorer.restore(frames, camera, burst=True, **{"aligned": True} | options).faces
    return found


@pytest.mark.parametrize("seed", range(6))
def test_registration_is_good_to_a_tenth_of_a_pixel(face, seed):
    rng = np.random.default_rng(seed)
    shift, degrees = rng.uniform(-10, 10, 2), rng.uniform(-4, 4)
    moved = face.rotate(degrees, Image.BICUBIC, translate=tuple(shift))
    first, second = (
        tensor(lineament.simulate(x, CCTV, seed=seed + n)) for n, x in enumerate((face, moved))
    )
    whole = Square.whole((44, 44))
    found = Reference(first, whole).match(second * 0.8 + 0.05, whole).square
    assert abs(found.centre - whole.centre - complex(*shift) * 44 / 256) < 0.1
    assert np.degrees(np.angle(found.across)) == pytest.approx(-degrees, abs=0.6)


def test_burst_beats_its_first_frame(plain, face, frames):
    many, one = fused(plain, frames), fused(plain, frames[:1])
    assert many.record.frames == list(range(16))
    assert psnr(many.array, face) > psnr(one.array, face) + 0.5
    assert many.measured_ipd > one.measured_ipd


def test_copies_of_one_frame_add_nothing(plain, frames):
    many, (one,) = fused(plain, frames[:1] * 16), plain.restore(frames[0], aligned=True).faces
    assert np.array_equal(many.array, one.array)
    assert (many.measured_ipd, many.record.frames) == (one.measured_ipd, [0])


def test_someone_else_and_a_blink_are_dropped(plain, face, frames, hopper):
    other = plain.restore(hopper).faces[0].array
    blink = face.copy()
    for x in (95, 160):
        ImageDraw.Draw(blink).ellipse((x - 15, 111, x + 15, 128), face.getpixel((128, 85)))
    mixed = list(frames)
    for index, picture in {2: other, 3: other, 9: other, 12: blink}.items():
        mixed[index] = lineament.simulate(picture, CCTV, seed=index)
    assert set(range(16)) - set(fused(plain, mixed).record.frames) == {2, 3, 9, 12}


def test_face_that_walks_across_a_scene_is_followed(plain, astronaut):
    camera = lineament.DistantCamera((100, 100), 0.5, CCTV.sensor, 70)
    walk = [
        lineament.simulate(np.roll(astronaut, 41 * n, 1)[:400, 100:500], camera, seed=n)
        for n in range(5)
    ]
    assert fused(plain, walk, aligned=False).record.frames == [0, 1, 2, 3, 4]


def test_lensless_frames_are_fused(plain, face):
    camera = lineament.lensless_camera(
        lineament.random_mask(256, 3), boundary="circular", gain=1, sensor=lineament.Sensor(4e5)
    )
    captures = [
        lineament.simulate(np.roll(face, (n, -2 * n), (0, 1)), camera, seed=n) for n in range(6)
    ]
    many, one = fused(plain, captures, camera), fused(plain, captures[:1], camera)
    assert len(many.record.frames) == 6
    assert psnr(many.array, face) > psnr(one.array, face) + 1


def test_command_names_the_result_after_the_first_frame_and_survives_a_bad_one(cli, face, tmp_path):
    face.save(tmp_path / "f.png")
    cli("simulate", tmp_path / "f.png", "--condition", "burst-44", "-o", tmp_path / "in")
    (tmp_path / "in/f/f-05.png").write_text("damaged")
    command = (
        "restore",
        tmp_path / "in/f",
        "--burst",
        "--aligned",
        "--detail",
        0,
        "-o",
        tmp_path / "out",
    )
    status, _, (error,) = cli(*command)
    assert status == 1
    assert "f-05.png" in error
    record = json.loads((tmp_path / "out/f-00.json").read_text())
    assert record["faces"][0]["frames"] == [n for n in range(16) if n != 5]
    assert "already done" in cli(*command)[1][0]


def test_lists_need_the_burst_option_and_have_a_limit(plain, face):
    with pytest.raises(lineament.SettingsError, match="burst=True"):
        plain.restore([face, face])
    with pytest.raises(lineament.InputError, match="256 frames"):
        plain.restore([shrink(face, 16)] * 257, burst=True)


@pytest.mark.parametrize("solver", ["admm", "fista"])
def test_a_lensless_burst_is_solved_by_the_solver_that_was_named(plain, face, solver):
    camera = lineament.lensless_camera(
        np.pad(contour_mask(64, 10)[0], 32), gain=1, sensor=lineament.Sensor(3000)
    )
    scene = np.pad(shrink(face, 80), ((24, 24), (24, 24), (0, 0)))
    captures = [lineament.simulate(scene, camera, seed=n) for n in range(3)]
    linear = lineament.Restorer(lineament.Settings(method="linear", solver=solver), plain.networks)
    many, one = (fused(linear, x, camera, aligned=False) for x in (captures, captures[:1]))
    truth = to_bytes(crop(tensor(scene), Square.from_corners(one.record.square), 128))
    assert many.record.frames == [0, 1, 2]
    assert psnr(many.array, truth) > psnr(one.array, truth) + 0.5


def test_a_lookalike_is_left_out_though_noise_hides_him_in_each_frame(plain, shared):
    frames = sorted((shared / "data/cases/footage/lookalikes").iterdir())
    assert fused(plain, frames, aligned=False).record.frames == [0, 1, 2]


def test_someone_missing_from_the_first_frame_is_remarked_on(plain, face):
    one = Image.new("RGB", (128, 64), "grey")
    one.paste(shrink(face, 48), (4, 8))
    two = one.copy()
    two.paste(shrink(face, 48), (70, 8))
    (remark,) = plain.restore([one, two], burst=True).record.remarks[1:]
    assert remark.startswith("frame 2 shows someone who was not found in the first")
    assert not plain.restore([two, one], burst=True).record.remarks[1:]


def test_a_blurred_frame_counts_for_less(face):
    whole, sharp = Square.whole((44, 44)), lineament.DistantCamera((44, 44), 0.3, CCTV.sensor)
    cameras = [sharp] * 5 + [replace(sharp, blur=0.7)]
    first, *rest = (tensor(lineament.simulate(face, c, seed=n)) for n, c in enumerate(cameras))
    *others, blurred = worths([Reference(first, whole).match(frame, whole) for frame in rest])
    assert min(others) > 0.8 > 2 * blurred
