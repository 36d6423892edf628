import numpy as np
import pytest
import torch
from helpers import ASTRONAUT_EYES, psnr, shrink, tensor
from PIL import Image
from skimage import data

from lineament.faces.alignment import Square, crop
from lineament.faces.placing import project
from lineament.pixels import blur, to_bytes


def random_frame(rng, smallest, largest):
    centre = complex(*rng.uniform(180, 220, 2))
    return Square(centre, rng.uniform(smallest, largest)).moved(turn=rng.uniform(-np.pi, np.pi))


@pytest.mark.parametrize("seed", range(8))
def test_frames_survive_their_points_and_handles(seed):
    frame = random_frame(np.random.default_rng(seed), 10, 3000)
    same, near = Square.from_handles(frame.handles()), Square.around(frame.points())
    assert (same.centre, same.across) == pytest.approx((frame.centre, frame.across))
    assert near.centre == pytest.approx(frame.centre)
    assert near.across == pytest.approx(frame.across, rel=0.03)


@pytest.mark.parametrize("seed", range(8))
def test_a_face_goes_back_where_it_came_from(seed):
    rng = np.random.default_rng(seed)
    torch.manual_seed(seed)
    picture, frame = blur(torch.rand(3, 400, 420), 4), random_frame(rng, 60, 250)
    patch = project(crop(picture, frame, int(rng.choice([128, 256, 1024]))), frame, (400, 420))
    error = (patch.pixels - picture[:, *patch.window]) * patch.weight
    assert error.square().mean().sqrt() < 0.04 * picture.std()


def test_crop_shrinks_as_pillow_does(astronaut):
    got = crop(tensor(astronaut), Square.whole((512, 512)), 100)
    assert psnr(to_bytes(got), shrink(astronaut, 100)) > 45


@pytest.mark.parametrize("side", [512, 256, 130])
def test_astronaut_is_found_down_to_eleven_pixels_between_the_eyes(plain, astronaut, side):
    (found,) = plain.restore(shrink(astronaut, side)).faces
    eyes = (found.landmarks[:2] + 0.5) * 512 / side - 0.5
    assert np.abs(eyes - ASTRONAUT_EYES).max() < 4


@pytest.mark.parametrize("degrees", [-45, 45])
def test_tilted_face_comes_out_upright(plain, astronaut, degrees):
    upright = Image.fromarray(astronaut).crop((105, 0, 345, 240))
    (straight,), (tilted,) = (
        plain.restore(upright.rotate(d, Image.BICUBIC)).faces for d in (0, degrees)
    )
    middle = np.s_[256:832, 256:768]
    assert psnr(tilted.array[middle], straight.array[middle]) > 23


@pytest.mark.parametrize(
    ("box", "side"),
    [((175, 65, 275, 165), 300), ((140, 22, 310, 192), 24), ((188, 22, 358, 192), 170)],
    ids=["fills the frame", "tiny", "cut by the edge"],
)
def test_crops_of_one_face(plain, astronaut, box, side):
    (found,) = plain.restore(
        Image.fromarray(astronaut).resize((side, side), Image.BICUBIC, box)
    ).faces
    eyes = (found.landmarks[:2] + 0.5) * (box[2] - box[0]) / side - 0.5 + box[:2]
    assert np.abs(eyes - ASTRONAUT_EYES).max() < 6


@pytest.mark.parametrize(
    "name", ["coffee", "brick", "gravel", "grass", "coins", "rocket", "text", "moon"]
)
def test_no_face_is_invented(plain, name):
    assert plain.restore(getattr(data, name)()).status == "no_face"


@pytest.mark.parametrize("aligned", [False, True])
@pytest.mark.parametrize("side", [1, 16, 44, 256])
def test_blank_and_noise_hold_no_face(plain, aligned, side):
    rng = np.random.default_rng(side)
    for picture in (
        np.zeros((side, side)),
        np.full((side, side), 0.5),
        *rng.random((4, side, side, 3)),
    ):
        result = plain.restore(picture, aligned=aligned)
        assert (result.status, result.faces) == ("no_face", [])


@pytest.mark.parametrize("box", [(178, 65, 95, 115), (140, 10, 170, 190)])
def test_box_points_at_a_face(plain, astronaut, box):
    (found,) = plain.restore(astronaut, box=box).faces
    assert np.abs(found.landmarks[:2] - ASTRONAUT_EYES).max() < 4


def test_largest_face_comes_first(plain, face):
    scene = Image.new("RGB", (300, 200), "grey")
    scene.paste(shrink(face, 60), (10, 20))
    scene.paste(shrink(face, 150), (130, 30))
    large, small = plain.restore(scene).faces
    assert large.landmarks[:, 0].min() > 130 > small.landmarks[:, 0].max()
