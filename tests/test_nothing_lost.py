"""Earlier results, users' own files and the other inputs outlast whatever goes wrong."""

import subprocess
import sys
import threading
import time
import zipfile
from dataclasses import replace

import filelock
import numpy as np
import pytest
import torch
from helpers import psnr, shrink
from PIL import Image, ImageOps

import lineament
from lineament import Restorer, Settings
from lineament.files.atomic import LOCK_NAME
from lineament.networks.batching import MPS_LOCK, Batched
from lineament.networks.store import Networks
from lineament.networks.weight_files import SHIPPED, load_weights, save_weights
from lineament.pipeline import restorer as restoring

QUICK = "--detail", 0, "--finder", "builtin"
# The built-in finder takes no face under a fortieth of the picture's width.
SMALL = {"left": "404,14,22,24", "right": "1204,24,22,24"}


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.*") if path.name != LOCK_NAME}


@pytest.fixture
def photo(face, tmp_path):
    """One face that is found, and two that are missed."""
    picture = Image.new("RGB", (3200, 150), "grey")
    picture.paste(shrink(face, 130), (30, 10))
    picture.paste(shrink(face, 30), (400, 10))
    picture.paste(shrink(ImageOps.mirror(face), 30), (1200, 20))
    picture.save(tmp_path / "x.png")
    return tmp_path / "x.png"


@pytest.fixture
def restore(cli, photo, tmp_path):
    def call(*options):
        status, out, err = cli("restore", photo, *QUICK, *options, "-o", tmp_path / "out")
        assert (status, err) == (0, [])
        record = lineament.read_record(tmp_path / "out/x.json")
        assert {*record.files()} == {path.name for path in tmp_path.glob("out/*.png")}
        places = {face.file: round(face.landmarks[2][0], -2) for face in record.faces}
        return record, places, out[0]

    return call


def test_a_boxed_face_is_added_and_the_earlier_ones_keep_their_files(restore, tmp_path):
    assert restore()[1] == {"x.face1.png": 100}
    first = contents(tmp_path / "out")
    assert restore("--box", SMALL["right"])[1] == {"x.face1.png": 100, "x.face2.png": 1200}
    second = contents(tmp_path / "out")
    record, places, line = restore(
        "--box", SMALL["left"], "--box", SMALL["right"], "--box", "50,40,90,90"
    )
    assert places == {"x.face1.png": 100, "x.face2.png": 1200, "x.face3.png": 400}
    assert (record.message[:7], record.faces[2].box) == ("3 faces", (404, 14, 22, 24))
    third = contents(tmp_path / "out")
    assert first["x.face1.png"] == third["x.face1.png"]
    assert second["x.face2.png"] == third["x.face2.png"]
    assert (tmp_path / "out/report.html").read_text().count("report_files/") == 4

    assert "already done" in restore()[2]
    line = restore("--box", "2000,20,40,40")[2]
    assert "no face" in line
    assert "with the earlier result, 3 faces" in line
    assert contents(tmp_path / "out") == third


def test_the_scene_holds_the_earlier_faces_too(restore, plain, photo, tmp_path):
    restore("--scale", 2)
    restore("--scale", 2, "--box", SMALL["left"])
    scene = np.asarray(Image.open(tmp_path / "out/x.scene.png"), int)
    twice = Restorer(replace(plain.settings, scale=2), plain.networks)
    found, boxed = (twice.restore(photo, box=box).scene.array for box in (None, (404, 14, 22, 24)))
    assert np.abs(scene - found)[:, :400].mean() < 0.1 * np.abs(scene - boxed)[:, :400].mean()
    assert np.array_equal(scene[:, 400:], boxed[:, 400:])


def test_other_settings_redo_boxed_faces_and_are_recorded_face_by_face(restore):
    assert restore("--box", SMALL["left"])[1] == {"x.face1.png": 400}
    record, places, _ = restore("--box", SMALL["right"], "--method", "linear")
    assert [face.made_with and face.made_with.settings["method"] for face in record.faces] == [
        None,
        "linear",
    ]
    assert record.scene.level == "inferred"
    record, places, _ = restore("--method", "linear")
    assert places == {"x.face1.png": 400, "x.face2.png": 1200, "x.face3.png": 100}
    assert [(face.level, face.made_with) for face in record.faces] == [("measured", None)] * 3
    assert (record.scene.level, set(record.models)) == ("measured", {"landmarks", "refiner"})


def test_a_changed_input_keeps_none_of_the_earlier_faces(restore, photo):
    restore("--box", SMALL["left"])
    ImageOps.mirror(Image.open(photo)).save(photo)
    assert restore()[1] == {"x.face1.png": 3100}


@pytest.mark.skipif(sys.platform == "win32", reason="it has no limit on a file's size")
def test_a_rerun_that_cannot_write_leaves_the_good_result(cli, face, tmp_path):
    import resource

    shrink(face, 44).save(tmp_path / "x.png")
    call = "restore", str(tmp_path / "x.png"), "-o", str(tmp_path / "out")
    cli(*call, *QUICK, "--stages")
    before = contents(tmp_path / "out")
    done = subprocess.run(
        [sys.executable, "-m", "lineament", *call, "--method", "linear"],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (102_400, 102_400)),
        capture_output=True,
        text=True,
    )
    assert (done.returncode, "x.face1.png: File too large" in done.stderr) == (1, True)
    assert contents(tmp_path / "out") | {"report.html": b""} == before | {"report.html": b""}


def test_a_video_renders_outside_the_lock_and_one_that_fails_loses_nothing(plain, face, tmp_path):
    result = plain.restore(shrink(face, 44))
    result.save(tmp_path)
    before = contents(tmp_path)

    def write_video(path):
        with filelock.FileLock(tmp_path / LOCK_NAME, timeout=0):
            path.write_text("half")
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        replace(result, write_video=write_video).save(tmp_path)
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        (TypeError("odd"), "Lineament itself failed"),
        (MemoryError(), "there is not enough memory"),
        (lineament.SettingsError("odd"), "odd"),
    ],
)
def test_no_fault_in_one_input_stops_the_others(cli, face, tmp_path, monkeypatch, fault, words):
    for side in (30, 40, 50):
        shrink(face, side).save(tmp_path / f"{side}.png")
    make_record = restoring.make_record

    def faulty(footage, *rest):
        if footage.input.width == 40:
            raise fault
        return make_record(footage, *rest)

    monkeypatch.setattr(restoring, "make_record", faulty)
    status, out, (line,) = cli("restore", tmp_path, *QUICK, "-o", tmp_path / "out")
    assert (status, out[-1][:16]) == (1, "2 done, 1 failed")
    assert f"40.png: {words}" in line


def test_without_the_detector_faces_are_found_and_then_redone(
    cli, offline, shared, face, tmp_path, monkeypatch
):
    picture = Image.new("RGB", (2400, 200), "grey")
    picture.paste(shrink(face, 50), (900, 70))
    picture.save(tmp_path / "x.png")
    call = "restore", tmp_path / "x.png", "--detail", 0, "-o", tmp_path / "out"
    status, (line, _), _ = cli(*call)
    record = lineament.read_record(tmp_path / "out/x.json")
    assert (status, len(record.faces), record.finder, record.missing_models) == (
        0,
        1,
        "builtin",
        ["detector"],
    )
    assert all(words in line for words in ("built-in finder", "refused", "yunet_2023mar.onnx"))
    assert "detector" not in record.models
    assert "already done" in cli(*call)[1][0]
    monkeypatch.setenv("LINEAMENT_MODELS", str(shared / "models"))
    assert cli(*call)[1][0].endswith("x.png: 1 face")
    assert lineament.read_record(tmp_path / "out/x.json").finder == "yunet"


def test_a_page_that_is_not_read_is_told_of(cli, shared, tmp_path):
    _, (line, _), _ = cli(
        "restore", shared / "data/cases/files/two-pages.tif", *QUICK, "-o", tmp_path
    )
    assert line.endswith("only page 1 of 2 was read")


def test_an_oversized_psf_is_refused_from_its_header(tmp_path):
    Image.new("1", (9000, 8000)).save(tmp_path / "psf.png")
    (tmp_path / "psf.png").write_bytes((tmp_path / "psf.png").read_bytes()[:200])
    with pytest.raises(lineament.InputError, match="limit of 64 megapixels"):
        lineament.lensless_camera(tmp_path / "psf.png")


def test_records_list_only_the_models_that_ran(restorer, face):
    def models(picture, camera=None, **settings):
        result = Restorer(Settings(**settings), restorer.networks).restore(
            picture, camera, aligned=True
        )
        return set(result.record.models) - {"landmarks"}

    camera = lineament.lensless_camera(lineament.random_mask(64), boundary="circular")
    assert models(np.zeros((40, 40))) == set()
    assert models(shrink(face, 40)) == {"refiner", "anchor", "encoder", "generator"}
    assert models(lineament.simulate(face, camera), camera, solver="admm", detail=0) == {"refiner"}
    assert models(shrink(face, 40), method="uhsr") == {"refiner", "dictionary"}
    assert models(shrink(face, 1024), method="uhsr") == {"refiner"}


def test_settings_outrank_shared_networks(plain, face, tmp_path):
    refiner = load_weights(type(plain.networks.refiner), SHIPPED / "refiner.safetensors")
    refiner.head.bias += 1
    save_weights(refiner, tmp_path / "refiner.safetensors")
    own = Restorer(Settings(detail=0, weights=tmp_path), plain.networks)
    results = [
        r.restore(shrink(face, 40), aligned=True)
        for r in (plain, own, Restorer(plain.settings, own.networks))
    ]
    shipped, named, shared = (result.record.models["refiner"] for result in results)
    assert shipped != named == shared
    assert psnr(results[0].faces[0].array, results[1].faces[0].array) < 60
    assert (
        Restorer(Settings(device="cpu"), Networks(torch.device("meta"))).networks.device.type
        == "cpu"
    )
    assert (
        Restorer(Settings(device=str(plain.networks.device)), plain.networks).networks
        is plain.networks
    )


@pytest.mark.parametrize("most", [1, 4])
def test_no_two_threads_are_on_mps_at_once(monkeypatch, most):
    monkeypatch.setattr(torch.Tensor, "to", lambda self, *_: self)
    inside, company = [], []

    def network(x):
        inside.append(x)
        time.sleep(0.01)
        company.append((len(inside), MPS_LOCK._is_owned()))
        inside.pop()
        return (x,)

    calls = [Batched(network, torch.device("mps"), most) for _ in range(6)]
    threads = [threading.Thread(target=call, args=[torch.ones(1)]) for call in calls]
    for act in (threading.Thread.start, threading.Thread.join):
        list(map(act, threads))
    assert company == [(1, True)] * 6


@pytest.mark.parametrize("name", ["demo.png", "distant.png"])
def test_demo_spares_a_users_own_files(cli, face, tmp_path, name):
    shrink(face, 44).save(tmp_path / name)
    if name == "distant.png":
        cli("restore", tmp_path / name, *QUICK, "-o", tmp_path)
    before = contents(tmp_path)
    status, _, (line,) = cli("demo", "--detail", 0, "-o", tmp_path)
    assert (status, "in the way" in line, contents(tmp_path)) == (1, True, before)


def test_demo_replaces_its_own(cli, tmp_path):
    assert [cli("demo", "--detail", 0, "-o", tmp_path)[0] for _ in range(2)] == [0, 0]


def test_pack_spares_a_users_own_archive(cli, tmp_path):
    with zipfile.ZipFile(tmp_path / "faces.zip", "w") as archive:
        archive.writestr("index.json", "[1, 2]")
    before = contents(tmp_path)
    status, _, (line,) = cli("train", "pack", tmp_path, "-o", tmp_path)
    assert (status, "in the way" in line, contents(tmp_path)) == (1, True, before)
    assert (
        "not a file from" in cli("train", "refiner", tmp_path / "faces.zip", "-o", tmp_path)[2][0]
    )


def test_simulate_tells_equal_names_apart(cli, face, tmp_path):
    for name, picture in {"a": face, "b": ImageOps.mirror(face)}.items():
        (tmp_path / name).mkdir()
        picture.save(tmp_path / name / "x.png")
    status, lines, _ = cli(
        "simulate", tmp_path / "a", tmp_path / "b", "--size", 64, "-o", tmp_path / "out"
    )
    first, second = (Image.open(line.split(": ")[1]) for line in lines)
    assert (status, psnr(ImageOps.mirror(first), second) > 50) == (0, True)


@pytest.mark.parametrize("out", [".", "out"])
@pytest.mark.parametrize(
    "camera", [("--size", 40), ("--condition", "burst-20"), ("--condition", "dim")]
)
def test_simulate_takes_none_of_its_outputs_for_inputs(cli, face, tmp_path, out, camera):
    face.save(tmp_path / "x.jpg")
    runs = [
        (cli("simulate", tmp_path, *camera, "-o", tmp_path / out), set(tmp_path.rglob("*")))
        for _ in range(2)
    ]
    assert runs[0] == runs[1]
    assert runs[0][0][0] == 0


def test_simulate_adds_to_a_folder_whose_mask_was_saved_another_way(cli, face, tmp_path):
    face.save(tmp_path / "x.png")
    (tmp_path / "out").mkdir()
    Image.fromarray(lineament.random_mask(256)[0].numpy() > 0).convert("RGB").save(
        tmp_path / "out/mask.png"
    )
    assert cli("simulate", tmp_path / "x.png", "--condition", "dim", "-o", tmp_path / "out")[0] == 0


def test_a_box_finds_the_result_that_a_folder_run_named_otherwise(cli, photo, tmp_path):
    for folder in ("in/a/b", "in/c"):
        (tmp_path / folder).mkdir(parents=True)
        (tmp_path / folder / "x.png").write_bytes(photo.read_bytes() + folder.encode())
    cli("restore", tmp_path / "in", *QUICK, "-o", tmp_path / "out")
    cli(
        "restore", tmp_path / "in/a/b/x.png", *QUICK, "--box", SMALL["left"], "-o", tmp_path / "out"
    )
    counts = {
        path.parent.name: len(lineament.read_record(path).faces)
        for path in tmp_path.rglob("*.json")
    }
    assert counts == {"b": 2, "c": 1}
