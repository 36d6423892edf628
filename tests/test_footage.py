"""What cameras and recorders do to a photo. The damage is made by SciPy and Pillow."""

import io

import numpy as np
import pytest
import torch
from helpers import ASTRONAUT_EYES, identity, psnr, shrink
from PIL import Image
from scipy import ndimage

import lineament
from lineament import Restorer, Settings
from lineament.faces.alignment import Square, coverage
from lineament.physics import Kernel, Motion

MOUTH = 224, 146


def in_light(picture, change):
    shown = np.asarray(picture) / 255
    light = change(np.where(shown > 0.04045, ((shown + 0.055) / 1.055) ** 2.4, shown / 12.92))
    light = light.clip(0, 1)
    shown = np.where(light > 0.0031308, 1.055 * light ** (1 / 2.4) - 0.055, 12.92 * light)
    return Image.fromarray((255 * shown).round().astype(np.uint8))


def smeared(picture, kernel):
    kernel = kernel[..., None] / kernel.sum()
    return in_light(picture, lambda light: ndimage.convolve(light, kernel, mode="nearest"))


def line(length, angle):
    kernel = np.zeros((length + 8, length + 8))
    kernel[length // 2 + 4, 4:-4] = 1
    return ndimage.rotate(kernel, angle, reshape=False, order=1)


def recorded(picture, noise=1.5, quality=92):
    noisy = np.asarray(picture) + np.random.default_rng(0).normal(0, noise, np.shape(picture))
    stream = io.BytesIO()
    Image.fromarray(noisy.clip(0, 255).round().astype(np.uint8)).save(
        stream, "JPEG", quality=quality
    )
    return Image.open(stream)


@pytest.fixture(scope="module")
def scene(astronaut):
    """The face is 170 pixels across, a little turned, and off the middle."""
    return Image.fromarray(astronaut[:288, 64:416])


def restore(plain, picture, box=None, **settings):
    settings = Settings(finder="builtin", detail=0, scale=1, **settings)
    return Restorer(settings, plain.networks).restore(picture, box=box)


def error(result, truth):
    return np.abs(result.scene.array.astype(float) - truth)[70:170, 120:200].mean()


def test_a_sharp_well_exposed_picture_comes_back_as_it_was(plain, scene, hopper):
    for picture in (scene, recorded(scene), recorded(scene.reduce(3)), hopper):
        found, as_is = (restore(plain, picture, as_is=x).faces[0] for x in (False, True))
        assert found.record.camera is None
        assert (found.array == as_is.array).all()


@pytest.mark.parametrize(("length", "angle"), [(17, 0), (15, 35), (19, 110)])
def test_a_motion_is_found_and_undone_in_what_is_measured(plain, scene, length, angle):
    picture = recorded(smeared(scene, line(length, angle)))
    found, as_is = (restore(plain, picture, method="linear", as_is=x) for x in (False, True))
    camera = found.faces[0].record.camera
    assert camera.motion_length == pytest.approx(length, rel=0.1)
    assert abs((camera.motion_angle - angle + 90) % 180 - 90) < 6
    assert error(found, scene) < 0.85 * error(as_is, scene)


@pytest.mark.parametrize("side", [1, -1])
def test_an_arc_is_found_and_bends_the_right_way(plain, scene, side):
    turns = np.radians(np.linspace(-55, 55, 400))
    rows, columns = side * 11 * (np.cos(turns) - np.cos(turns).mean()), 11 * np.sin(turns)
    arc = np.histogram2d(rows, columns, 25, [(-12.5, 12.5)] * 2)[0]
    picture = recorded(smeared(scene, arc))
    found, as_is = (restore(plain, picture, method="linear", as_is=x) for x in (False, True))
    assert abs(found.faces[0].record.camera.motion_bend) == pytest.approx(110, abs=35)
    assert error(found, scene) < 0.85 * error(as_is, scene)


def test_a_defocus_is_found(plain, scene):
    disc = (np.hypot(*np.mgrid[-6:7, -6:7]) <= 6.2).astype(float)
    camera = restore(plain, recorded(smeared(scene, disc))).faces[0].record.camera
    assert camera.defocus_radius == pytest.approx(6.2, rel=0.08)


def test_a_stated_kernel_is_used_the_right_way_round(plain, scene, cli, tmp_path):
    hook = np.zeros((15, 15))
    hook[9, 2:11] = hook[2:9, 10] = 1
    picture = recorded(smeared(scene, hook))
    right, wrong = (
        restore(plain, picture, method="linear", smear=Kernel(torch.tensor(kernel.copy())))
        for kernel in (hook, hook[::-1, ::-1])
    )
    assert error(right, scene) < 0.7 * error(wrong, scene)

    picture.save(tmp_path / "x.png")
    Image.fromarray((255 * hook).astype(np.uint8)).save(tmp_path / "kernel.png")
    command = "restore", tmp_path, "--method", "linear", "--finder", "builtin", "--scale", 1
    status, out, _ = cli(*command, "--smear", tmp_path / "kernel.png", "-o", tmp_path / "out")
    assert (status, out[-1][:6]) == (0, "1 done")
    assert psnr(Image.open(tmp_path / "out/x.face1.png"), right.faces[0].array) > 45


def test_a_stated_motion_is_recorded(plain, scene):
    result = restore(plain, recorded(smeared(scene, line(9, 20))), smear=Motion(9, 20))
    camera = result.faces[0].record.camera
    assert (camera.motion_length, camera.motion_angle) == (9, 20)


def test_interlacing_is_found_and_the_fields_are_joined(plain, scene):
    still = np.asarray(scene)
    combed = still.copy()
    combed[1::2] = np.roll(still, 7, axis=1)[1::2]
    found, as_is = (restore(plain, combed, method="linear", as_is=x) for x in (False, True))
    assert found.faces[0].record.camera.interlaced
    assert error(found, still) < 0.4 * error(as_is, still)


@pytest.mark.parametrize("factor", [3, 4.7])
def test_a_players_zoom_gives_the_face_that_the_camera_did(plain, scene, factor):
    small = scene.reduce(4)
    zoomed = small.resize([round(factor * n) for n in small.size], Image.NEAREST)
    direct, found = (restore(plain, picture).faces[0] for picture in (small, zoomed))
    assert found.record.camera.zoom == pytest.approx(factor, rel=0.02)
    assert found.measured_ipd == pytest.approx(direct.measured_ipd, rel=0.1)


def test_half_width_is_widened_and_the_record_stays_in_the_inputs_pixels(plain, scene, tmp_path):
    narrow = recorded(scene.resize((176, 288), Image.BICUBIC))
    result = restore(plain, narrow)
    (face,) = result.faces
    assert face.record.camera.half_width
    assert (result.record.input.width, result.scene.array.shape[1]) == (176, 352)
    eyes = (ASTRONAUT_EYES - (64, 0)) / (2, 1)
    assert face.record.landmarks[:2] == pytest.approx(eyes, abs=2)
    assert error(result, scene) < 5
    boxed = restore(plain, narrow, (55, 70, 50, 100)).faces[0]
    assert boxed.record.landmarks[:2] == pytest.approx(eyes, abs=2)
    assert restore(plain, scene.crop((70, 0, 246, 288))).faces[0].record.camera is None


def test_a_backlit_face_is_exposed_and_the_scene_is_not(plain, scene):
    dark = np.array(in_light(scene, lambda light: light / 16))
    dark[:, :115] = 255
    result, lit = restore(plain, dark), restore(plain, scene)
    assert result.faces[0].record.camera.gain == pytest.approx(13, rel=0.25)
    inner = slice(400, 800), slice(350, 700)
    assert result.faces[0].array[inner].mean() == pytest.approx(
        lit.faces[0].array[inner].mean(), rel=0.15
    )
    assert error(result, dark) < 2
    assert result.scene.array[:, :110].min() > 250


def test_dark_skin_in_good_light_keeps_its_exposure(plain, shared):
    paths = sorted((shared / "data/test/london/neutral").iterdir())
    darkest = sorted(paths, key=lambda x: np.asarray(shrink(Image.open(x), 8))[4:6, 3:5].mean())
    for path in darkest[:5]:
        assert restore(plain, shrink(Image.open(path), 64)).faces[0].record.camera is None


def test_beyond_the_picture_all_is_plain_and_nothing_is_measured(plain, astronaut):
    result = restore(plain, astronaut[70:170, 180:275], stages=True, map=True)
    (face,) = result.faces
    for array in (face.array, *(extra.array for extra in face.extras.values())):
        assert (array[:200] == 128).all()
        assert (array[:, :150] == 128).all()
        assert array[400:700, 400:600].std() > 5


def test_coverage_is_the_pictures_share_of_the_square():
    assert coverage(Square.whole((40, 40)), (40, 40), 64) is None
    for turn in (0, 0.4, 2):
        corner = Square(-0.5 - 0.5j, 200).moved(turn=turn)
        assert float(coverage(corner, (500, 500), 256).mean()) == pytest.approx(0.25, abs=0.01)


@pytest.mark.parametrize("turns", [1, 2, 3])
def test_a_picture_on_its_side_or_head_gives_the_upright_face(plain, scene, turns):
    upright, turned = (restore(plain, np.rot90(scene, n)).faces for n in (0, turns))
    assert len(turned) == 1
    assert psnr(turned[0].array[300:800, 300:800], upright[0].array[300:800, 300:800]) > 24


def test_eyes_and_mouth_place_the_face_in_either_order(plain, astronaut):
    (left, right), found = ASTRONAUT_EYES, restore(plain, astronaut).faces[0].record
    for eyes in ((*left, *right), (*right, *left)):
        given = restore(plain, astronaut, (*eyes, *MOUTH)).faces[0].record
        assert given.landmarks[:2] == pytest.approx(ASTRONAUT_EYES)
        assert given.square == pytest.approx(np.array(found.square), abs=10)
        assert given.reliable
    with pytest.raises(lineament.SettingsError, match="not in one line"):
        restore(plain, astronaut, (0, 0, 10, 0, 5, 0))
    with pytest.raises(lineament.InputError, match="outside"):
        restore(plain, astronaut, (600, 0, 640, 0, 620, 40))


def test_a_box_that_is_insisted_on_is_restored_but_not_reliable(cli, astronaut, tmp_path):
    Image.fromarray(astronaut).save(tmp_path / "x.png")
    command = "restore", tmp_path / "x.png", "--detail", 0, "--box", "420,20,70,80"
    for more, count in (((), 0), (("--insist",), 1)):
        cli(*command, *more, "-o", tmp_path / "out")
        faces = lineament.read_record(tmp_path / "out/x.json").faces
        assert [face.reliable for face in faces] == [False] * count


@pytest.mark.parametrize(("name", "count"), [("near-and-far.jpg", 5), ("mask.jpg", 1)])
def test_faces_that_were_missed(plain, shared, with_yunet, name, count):
    restorer = Restorer(Settings(method="linear"))
    assert len(restorer.restore(shared / "data/cases/footage" / name).faces) == count


@pytest.mark.parametrize("name", ["motion.jpg", "interlaced.png", "zoomed.png", "half-width.jpg"])
def test_undoing_the_camera_makes_the_person_plainer(plain, shared, judge, name):
    path = shared / "data/cases/footage" / name
    whole = shrink(Image.open(shared / "data/test/london/neutral/027.jpg"), 256)
    found, as_is = (
        max(
            (identity(judge, f.array, whole) for f in restore(plain, path, as_is=x).faces),
            default=0,
        )
        for x in (False, True)
    )
    assert found > as_is + 0.02
