import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import safetensors.numpy
import torch
from helpers import identity, psnr
from PIL import Image

import lineament
from lineament.networks import mapping
from lineament.networks.enhancer import mask_name
from lineament.networks.recogniser import Recogniser
from lineament.solvers.correlation import correlate

PAPER = "--boundary", "circular", "--transfer", "display", "--gain", 1, "--aligned"
TINY = Path(__file__).with_name("stylegan") / "stylegan3-t.pkl"


@pytest.fixture(scope="module")
def camera():
    mask = lineament.random_mask(256)
    return lineament.lensless_camera(mask, boundary="circular", transfer="display", gain=1)


@pytest.fixture(scope="module")
def folder(tmp_path_factory, face, camera, restorer):
    """A capture, its mask, and a cache in which mappings are fitted briefly."""
    folder = tmp_path_factory.mktemp("template")
    np.save(folder / "x.npy", lineament.simulate(face, camera))
    Image.fromarray(camera.psf[0].numpy() > 0).save(folder / "mask.png")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            "lineament.networks.store.load_generator", lambda _: restorer.networks.generator
        )
        patch.setenv("LINEAMENT_CACHE", str(folder / "cache"))
        for name, rounds in (("DRAWING", 24), ("TRAINING", 4)):
            patch.setattr(mapping, name, replace(getattr(mapping, name), rounds=rounds))
        yield folder


@pytest.fixture
def template(cli, folder, shared):
    def call(out, *more):
        recogniser = "--recogniser", shared / "models/arcface-ms1m.onnx"
        lens = "--psf", folder / "mask.png", *PAPER
        return cli(
            "restore",
            folder / "x.npy",
            *lens,
            "--method",
            "template",
            *recogniser,
            "-o",
            out,
            *more,
        )

    return call


def test_correlation_is_equation_3(camera):
    capture = np.random.default_rng(0).random((3, 256, 256))
    transfer = np.fft.fft2(np.fft.ifftshift(camera.optics.psf[0].double().numpy()))
    expected = np.fft.ifft2(np.fft.fft2(capture) * transfer.conj()).real
    variation, mean = correlate(camera.optics, torch.from_numpy(capture).float())
    assert np.abs((variation.double() + mean).numpy() - expected).max() < 1e-6


def test_the_shipped_u_net_is_for_the_benchmarks_mask_however_it_is_stored(plain):
    mask = np.random.default_rng(0).permutation(np.arange(65536) % 2).reshape(256, 256)
    for stored in (mask * 1e-3, (255 * mask).astype(np.uint8), np.dstack([mask * 7.0] * 3)):
        optics = lineament.lensless_camera(stored, boundary="circular").optics
        assert mask_name(optics) == plain.networks.enhancer.mask
    assert mask_name(lineament.lensless_camera(mask * 1.0).optics) != plain.networks.enhancer.mask


def test_every_stage_is_saved_and_each_does_its_part(template, tmp_path, face, shared):
    assert template(tmp_path, "--stages")[0] == 0
    (entry,) = lineament.read_record(tmp_path / "x.json").faces
    assert (entry.level, set(entry.extras)) == (
        "synthesised",
        {"correlation", "enhanced", "mapped", "codes"},
    )
    files = entry.extras | {"final": entry.file}
    stages = {k: Image.open(tmp_path / file) for k, file in files.items() if k != "codes"}
    assert stages["final"].size == stages["mapped"].size == (1024, 1024)
    assert stages["enhanced"].info["lineament:level"] == "inferred"
    assert psnr(stages["enhanced"], face) > psnr(stages["correlation"], face) + 4
    own = Recogniser(shared / "models/arcface-ms1m.onnx")
    assert (
        identity(own, stages["enhanced"], face) > identity(own, stages["correlation"], face) + 0.1
    )
    before, after = (identity(own, stages[k], stages["enhanced"]) for k in ("mapped", "final"))
    assert after > before + 0.2
    codes = safetensors.numpy.load_file(tmp_path / entry.extras["codes"])
    moved = np.abs(codes["w_plus"] - codes["w"])
    assert moved.shape == (23, 512)
    assert moved.any(1).tolist() == [True] * 16 + [False] * 7
    assert 0.1 < moved.max() < 0.23  # Adam moves by about its rate in each of 20 steps.

    assert "already done" in template(tmp_path, "--stages")[1][0]
    assert template(tmp_path, "--detail", 0)[0] == 0
    assert sorted(path.name for path in tmp_path.glob("x.*")) == ["x.face1.png", "x.json"]
    assert psnr(Image.open(tmp_path / "x.face1.png"), stages["enhanced"]) > 35


def test_each_generator_gets_its_own_mapping_once(template, folder, tmp_path, monkeypatch):
    before = set(folder.glob("cache/mapping-*"))
    assert template(tmp_path / "a", "--generator", TINY)[0] == 0
    assert len(set(folder.glob("cache/mapping-*")) - before) == 1
    monkeypatch.setattr("lineament.networks.store.fit_mapping", None)
    assert template(tmp_path / "b", "--generator", TINY)[0] == 0
    first, second = (Image.open(tmp_path / name / "x.face1.png") for name in "ab")
    assert first.size == (1024, 1024)
    assert first.tobytes() == second.tobytes()


def test_regression_finds_a_known_mapping():
    noise = torch.Generator().manual_seed(0)
    styles = torch.randn(3000, 24, generator=noise) + 3
    mixing = torch.randn(24, 16, generator=noise)

    def templates(x):
        return torch.nn.functional.normalize((x - 3) @ mixing)

    network = mapping.regress(templates(styles), styles)
    wanted = templates(torch.randn(100, 24, generator=noise) + 3)
    assert (templates(network(wanted)) * wanted).sum(1).mean() > 0.95


def test_another_mask_gets_the_command_that_makes_its_u_net(cli, face, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mask = lineament.random_mask(128, seed=5)
    camera = lineament.lensless_camera(mask, boundary="circular", transfer="display", gain=1)
    np.save("psf.npy", mask[0].numpy())
    np.save("x.npy", lineament.simulate(face, camera))
    call = "restore", "x.npy", "--psf", "psf.npy", *PAPER, "--method", "template", "--detail", 0
    status, _, (line,) = cli(*call, "-o", "out")
    assert status == 1
    Path("FACES").mkdir()
    for turn in range(3):
        face.rotate(turn).save(f"FACES/{turn}.png")
    command = line.split("'")[1].replace("PSF", "psf.npy").split()
    qualities = []
    for steps in (1, 200):
        assert cli(*command[1:], "--steps", steps, "--batch", 2)[0] == 0
        assert cli(*call, "--weights", "run", "-o", "out")[0] == 0
        qualities.append(psnr(Image.open("out/x.face1.png"), face))
    assert qualities[1] > max(qualities[0] + 5, 22)


def test_files_of_the_wrong_kind(template, cli, hopper, tmp_path):
    status, _, (line,) = template(tmp_path, "--recogniser", TINY)
    assert (status, "expected an ONNX file" in line) == (1, True)
    status, _, (line,) = cli("restore", hopper, "--generator", TINY, "-o", tmp_path)
    assert (status, "MobileStyleGAN" in line) == (2, True)
    status, _, (line,) = cli("restore", hopper, "--method", "template", "-o", tmp_path)
    assert (status, "lensless" in line) == (2, True)


def test_table_1_and_the_figures(cli, folder, shared, tmp_path):
    models = "--recogniser", shared / "models/arcface-ms1m.onnx"
    models += "--judge", shared / "models/arcface-casia.onnx"
    sets = shared / "data/test/ffhq256", shared / "data/test/london"
    status, out, _ = cli(
        "evaluate", *sets, "--study", "paper", "--limit", 1, *models, "-o", tmp_path
    )
    assert status == 0
    rows = json.loads((tmp_path / "evaluation.json").read_text())["summary"]
    own = {(row["set"], row["method"]): row["own_identity"] for row in rows}
    line = next(line for line in out if "Optimised high res" in line).split()[3:]
    assert line[:3] == ["0.51", "0.27", f"{own['ffhq256', 'template']:.3f}"]
    assert len(line) == 6
    assert own["london", "anchored"] > 0.98
    assert float(next(line for line in out if "Mated RGB" in line).split()[-1]) > 0.7
    assert all((tmp_path / f"figure{number}.png").exists() for number in (1, 3, 4))
