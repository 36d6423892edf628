import copy
import pickle

import numpy as np
import pytest
import safetensors.torch
import torch
from helpers import psnr, shrink, tensor
from PIL import Image, ImageOps

import lineament
from lineament.networks.weight_files import SHIPPED
from lineament.physics import VideoCodec
from lineament.pixels import resize
from lineament.training.degradations import degrade
from lineament.training.faces import FaceSet, load_faces, pack_faces
from lineament.training.loop import Plan, _Samples, train
from lineament.training.muon import Muon
from lineament.training.pool import Pool
from lineament.training.refiner import RefinerRecipe
from lineament.training.resolution import supported_resolution
from lineament.training.tuning import band_losses


class LineFit:
    name = trains = "line"
    muon = True
    rate = 0.05

    def __init__(self):
        torch.manual_seed(0)
        self.network = torch.nn.Sequential(torch.nn.Conv2d(16, 16, 3), torch.nn.Conv2d(16, 1, 1))

    def sample(self, rng, held_out=False):
        x = torch.from_numpy(rng.standard_normal((16, 3, 3), np.float32))
        return x, x[0, 1, 1] - x[5, 0, 2]

    def loss(self, x, y):
        return (self.network(x).flatten().float() - y).square().mean()

    def validate(self):
        return {"checked": 1.0}


@pytest.fixture
def faces(face, tmp_path):
    (tmp_path / "faces").mkdir()
    for number, picture in enumerate([face, ImageOps.mirror(face), face.rotate(2)]):
        picture.save(tmp_path / f"faces/{number}.png")
    return tmp_path / "faces"


def test_loop_learns_and_a_resumed_run_is_the_same_run(tmp_path):
    cpu, whole = torch.device("cpu"), LineFit()
    losses = [report.loss for report in train(whole, Plan(200, 16), tmp_path / "a.pt", cpu)]
    assert np.mean(losses[-10:]) < 0.02 * losses[0]
    for step in (1, 2, 3):
        (report,) = train(LineFit(), Plan(200, 16, minutes=0), tmp_path / "b.pt", cpu)
        assert report.step == step
    resumed = LineFit()
    assert [
        report.loss for report in train(resumed, Plan(200, 16), tmp_path / "b.pt", cpu)
    ] == losses[3:]


def test_run_that_dies_while_saving_resumes_from_the_last_whole_checkpoint(tmp_path, monkeypatch):
    def one_step():
        return next(train(LineFit(), Plan(9, 4, minutes=0), tmp_path / "a.pt", torch.device("cpu")))

    def die(path, content):
        with path.open("wb") as file:
            file.write(content[:100])
        raise KeyboardInterrupt

    one_step()
    with monkeypatch.context() as dying:
        dying.setattr("pathlib.Path.write_bytes", die)
        with pytest.raises(KeyboardInterrupt):
            one_step()
    assert one_step().step == 2


def test_damaged_checkpoint_is_named_and_kept(tmp_path):
    (tmp_path / "a.pt").write_text("damaged")
    with pytest.raises(lineament.ModelError, match=r"a\.pt"):
        next(train(LineFit(), Plan(1, 1), tmp_path / "a.pt", torch.device("cpu")))
    assert (tmp_path / "a.pt").read_text() == "damaged"


@pytest.mark.parametrize("side", [16, 32, 64])
def test_supported_resolution_of_a_shrunken_face_is_its_size(face, side):
    truth = tensor(face)
    measured = resize(resize(truth, (side, side)), (256, 256))
    assert float(supported_resolution(measured[None], truth[None])) == pytest.approx(side, rel=0.2)


def test_band_losses_punish_both_blur_and_displacement(face):
    truth = tensor(face.convert("L"))[None]
    assert max(band_losses(truth, truth)) < 1e-5
    blurred = resize(resize(truth[0], (32, 32)), (256, 256))[None]
    assert band_losses(blurred, truth)[1] > 0.3
    assert band_losses(truth.roll(3, 2), truth)[0] > 0.2


def test_pack_round_trip(faces, tmp_path):
    loaded = FaceSet(load_faces(faces).pictures, np.arange(30.0).reshape(3, 5, 2))
    pack_faces(loaded, tmp_path / "faces.zip", 0.02)
    assert (tmp_path / "faces.zip").stat().st_size < 21_000
    unpacked = load_faces(tmp_path / "faces.zip")
    assert np.array_equal(unpacked.points, loaded.points)
    assert psnr(unpacked.pictures[1], loaded.pictures[1]) > 33


def test_every_recipe_runs_from_a_pack_and_its_weights_restore(
    cli, restorer, with_yunet, faces, face, tmp_path
):
    out, brief = tmp_path / "run", ("--steps", 1, "--batch", 2)
    assert cli("train", "pack", faces, "-o", tmp_path)[0] == 0
    drawn = ("--generator", tmp_path / "generator.safetensors", "--samples", 3)
    for recipe in (
        ("refiner", tmp_path / "faces.zip"),
        ("anchor", tmp_path / "faces.zip", "--examples", 3),
        ("landmarks", tmp_path / "faces.zip"),
        ("encoder", *drawn),
        ("tuning", faces, *drawn),
    ):
        status, lines, _ = cli("train", *recipe, *brief, "-o", out)
        assert status == 0
        assert "held-out" in lines[0]
        assert "nan" not in lines[0]
    assert (
        safetensors.torch.load_file(out / "refiner.safetensors")["stem.weight"].dtype
        == torch.float16
    )

    (out / "landmarks.safetensors").unlink()  # One step of training finds no face.
    small = shrink(face, 44)
    (found,) = (
        lineament.Restorer(lineament.Settings(weights=out, detail=0))
        .restore(small, aligned=True)
        .faces
    )
    assert psnr(found.array, small.resize((256, 256), Image.BICUBIC)) > 38


def test_muon_steps_as_torchs_does_and_goes_on_from_its_state():
    source = torch.Generator().manual_seed(0)
    theirs = [torch.randn(shape, generator=source) for shape in ((16, 48), (40, 24))]
    reference = torch.optim.Muon(theirs, 0.1, weight_decay=0.05, adjust_lr_fn="match_rms_adamw")
    for matrix in theirs:
        matrix.grad = torch.randn(matrix.shape, generator=source)
    reference.step()
    start, ours = ([matrix.clone() for matrix in theirs] for _ in range(2))
    optimiser = Muon(ours)
    optimiser.load_state_dict(copy.deepcopy(reference.state_dict()))
    for _ in range(3):
        for a, b in zip(ours, theirs, strict=True):
            a.grad = b.grad = torch.randn(a.shape, generator=source)
        optimiser.step()
        reference.step()
    for a, b, before in zip(ours, theirs, start, strict=True):
        assert (a - b).norm() < 0.03 * (b - before).norm()


BRIEF = "--steps", 1, "--batch", 2


def test_training_goes_on_from_the_shipped_weights(cli, faces, tmp_path):
    assert (
        cli("train", "refiner", faces, *BRIEF, "--start", "shipped", "-o", tmp_path / "a")[0] == 0
    )
    assert (
        cli("train", "refiner", faces, *BRIEF, "--start", tmp_path / "a", "-o", tmp_path / "b")[0]
        == 0
    )
    shipped, trained = (
        safetensors.torch.load_file(folder / "refiner.safetensors")
        for folder in (SHIPPED, tmp_path / "b")
    )
    assert 0 < max((shipped[name] - trained[name]).abs().max() for name in shipped) < 1e-3


def test_a_run_belongs_to_its_faces_and_no_other_weights_are_replaced(cli, faces, face, tmp_path):
    def train(source=faces, steps=1):
        status, out, err = cli(
            "train", "refiner", source, "--steps", steps, "--batch", 2, "-o", run
        )
        return status, (out + err)[-1]

    run = tmp_path / "run"
    assert train()[1].startswith("finished")
    assert train()[1].startswith("nothing was trained")
    pack_faces(load_faces(faces), tmp_path / "faces.zip", 0.02)
    assert train(tmp_path / "faces.zip", 2)[1].startswith("finished")
    weights = (run / "refiner.safetensors").read_bytes()
    ImageOps.invert(face).save(faces / "1.png")
    status, line = train()
    assert (status, "other faces" in line, "--start" in line) == (2, True, True)
    (run / "refiner.pt").unlink()
    assert train()[0] == 1
    assert (run / "refiner.safetensors").read_bytes() == weights


def test_workers_get_no_network(faces):
    recipe = RefinerRecipe(load_faces(faces))
    samples = pickle.loads(content := pickle.dumps(_Samples(recipe, 3)))
    assert len(content) < 2_000_000
    torch.testing.assert_close(samples[5], recipe.sample(np.random.default_rng([3, 5])))


def test_random_cameras_give_pairs_that_lie_on_each_other(face):
    """Moving the truth by a sixteenth of the face must fit worse, through every kind of damage."""
    hints = set()
    for seed in range(150):
        pair = degrade(tensor(face), np.random.default_rng(seed))
        errors = [
            (pair.measured - pair.truth.roll(shift, (1, 2))).std()
            for shift in ((0, 0), (0, 16), (16, 0))
        ]
        assert errors[0] < min(errors[1:]), seed
        hints.add(round(float(pair.hints[0]), 2))
    assert len(hints) == 3


@pytest.mark.parametrize("name", ["h264", "hevc"])
@pytest.mark.parametrize("side", [17, 48])
def test_video_codecs_give_each_frame_back_worse_at_a_higher_crf(face, name, side):
    frames = torch.stack([tensor(shrink(face.rotate(20 * n), side)) for n in range(3)])
    fine, coarse = ((VideoCodec(crf, name)(frames) - frames).std((1, 2, 3)) for crf in (10, 40))
    assert fine.max() < 0.03
    assert (coarse > 1.5 * fine).all()


def test_a_pool_gives_each_new_example_at_once_and_old_ones_with_their_own_labels():
    pool, seen = Pool(reuse=4, seed=0), []
    for step in range(600):
        numbers = torch.arange(2) + 2 * step
        batch, labels = pool.batch([numbers, -numbers])
        assert batch[:2].tolist() == numbers.tolist()
        assert (labels == -batch).all()
        assert batch.min() >= 2 * (step - 511)
        seen += batch.tolist()
    assert len(seen) == 4 * len(set(seen))


def test_training_only_the_resolution_leaves_the_rest(cli, faces, tmp_path):
    command = "train", "refiner", faces, "-o", tmp_path, "--steps", 2, "--batch", 1, "--rate", 0.01
    assert cli(*command, "--start", "shipped", "--only-resolution")[0] == 0
    old, new = (safetensors.torch.load_file(x / "refiner.safetensors") for x in (SHIPPED, tmp_path))
    assert {k.split(".")[0] for k in old if not torch.equal(old[k], new[k])} == {"resolution_head"}


def test_a_long_runs_options_train(cli, faces, restorer, tmp_path):
    command = "train", "refiner", faces, "-o", tmp_path / "run", "--steps", 2, "--batch", 4
    assert "must divide" in cli(*command, "--reuse", 3)[2][0]
    assert cli(*command, "--reuse", 2, "--samples", 3)[0] == 0
    assert np.load(tmp_path / "run/samples.npy").std((1, 2, 3)).min() > 20
