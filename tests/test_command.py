import json
import shutil
import subprocess
import sys

import numpy as np
import pytest
from helpers import psnr, shrink
from PIL import Image, ImageOps

QUICK = ("--detail", 0, "--aligned")


@pytest.fixture
def folder(tmp_path, face):
    (tmp_path / "in").mkdir()
    shrink(face, 44).save(tmp_path / "in/a.png")
    return tmp_path / "in"


def names(folder):
    """Of the results; the report has tests of its own."""
    files = (path.relative_to(folder).as_posix() for path in folder.rglob("*") if path.is_file())
    return sorted(name for name in files if not name.startswith(("report", ".lineament.lock")))


def test_help_does_not_load_torch():
    check = "import sys; from lineament.app.cli import run; run(['restore', '--help']);"
    check += "sys.exit('torch' in sys.modules)"
    done = subprocess.run([sys.executable, "-c", check], capture_output=True, text=True)
    assert done.returncode == 0
    assert "--psf" in done.stdout


def test_results_and_record(cli, folder, tmp_path):
    assert cli("restore", folder, "-o", tmp_path / "out", "--detail", 0)[0] == 0
    assert names(tmp_path / "out") == ["a.face1.png", "a.json", "a.scene.png"]
    record = json.loads((tmp_path / "out/a.json").read_text())
    assert (record["version"], record["status"], record["input"]["path"]) == (
        2,
        "ok",
        "../in/a.png",
    )
    (entry,) = record["faces"]
    assert entry.keys() >= {"file", "landmarks", "measured_ipd", "reliable", "residual"}
    assert np.shape(entry["landmarks"]) == (5, 2)
    assert Image.open(tmp_path / "out" / entry["file"]).size == (1024, 1024)


def test_each_bad_input_gets_one_line_and_the_rest_is_done(cli, folder, tmp_path):
    (folder / "0 empty.jpg").touch()
    (folder / "1 [bold]cut\n.png").write_bytes((folder / "a.png").read_bytes()[:900])
    for junk in ("._a.jpg", ".DS_Store", "Thumbs.db"):
        (folder / junk).write_bytes(b"junk")
    status, out, err = cli("restore", folder, tmp_path / "gone.png", "-o", tmp_path / "out", *QUICK)
    assert status == 1
    assert len(err) == 3
    assert all(
        name in line
        for name, line in zip(["0 empty.jpg", "[bold]cut\\n.png", "gone.png"], err, strict=True)
    )
    assert "1 done, 3 failed, 3 skipped" in out[-1]
    assert names(tmp_path / "out") == ["a.face1.png", "a.json"]


@pytest.mark.parametrize(
    "wrong",
    [
        ("--detail", 3),
        ("--box", "1,2"),
        ("--method", "x"),
        ("--gain", 1),
        ("--psf", "none.png"),
        ("--what",),
        ("--aligned", "--box", "1,1,9,9"),
    ],
)
def test_wrong_call_is_one_line_and_status_two(cli, folder, tmp_path, wrong):
    status, _, err = cli("restore", folder, "-o", tmp_path / "out", *wrong)
    assert (status, len(err)) == (2, 1)
    assert not (tmp_path / "out").exists()


def test_clashing_names_keep_extension_and_folder(cli, folder, tmp_path):
    (folder / "sub").mkdir()
    Image.open(folder / "a.png").save(folder / "a.jpg")
    shutil.copy(folder / "a.png", folder / "sub/a.png")
    assert cli("restore", folder, "-o", tmp_path / "out", *QUICK)[0] == 0
    assert [n for n in names(tmp_path / "out") if n.endswith("json")] == [
        "a.jpg.json",
        "a.png.json",
        "sub/a.png.json",
    ]


def test_a_later_run_spares_other_inputs_results_and_other_files(cli, folder, tmp_path):
    out = tmp_path / "out"
    cli("restore", folder / "a.png", "-o", out, *QUICK)
    (out / "b.json").write_text("my notes")
    (out / "c.face1.png").write_text("my picture")
    before = {name: (out / name).read_bytes() for name in names(out)}
    others = [tmp_path / f"{stem}.png" for stem in "abc"]
    for path in others:
        ImageOps.mirror(Image.open(folder / "a.png")).save(path)
    assert cli("restore", *others, "-o", out, *QUICK)[0] == 0
    assert all((out / name).read_bytes() == content for name, content in before.items())
    assert len(names(out)) == len(before) + 6


def test_run_goes_on_and_redoes_what_other_settings_made(cli, folder):
    cli("restore", folder, "-o", folder, "--detail", 0)
    _, out, _ = cli("restore", folder, "-o", folder, "--detail", 0)
    assert "already done" in out[0]
    assert "1 done" in out[1]
    (folder / "a.json").unlink()  # As if killed just before the record was written.
    assert "already" not in cli("restore", folder, "-o", folder, "--detail", 0)[1][0]
    cli("restore", folder, "-o", folder, *QUICK)
    assert names(folder) == ["a.face1.png", "a.json", "a.png"]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (
            ("--finder", "yunet"),
            ["yunet_2023mar.onnx", "huggingface.co/opencv", "--finder builtin"],
        ),
        (("--finder", "builtin"), ["random_face", "pypi.org", "--detail 0"]),
    ],
)
def test_failed_download_says_what_where_and_the_way_out(
    cli, offline, astronaut, tmp_path, options, words
):
    for name in "ab":
        Image.fromarray(astronaut).save(tmp_path / f"{name}.png")
    status, _, (first, second) = cli("restore", tmp_path, "-o", tmp_path / "out", *options)
    assert status == 1
    assert all(word in first for word in [*words, "LINEAMENT_MODELS", str(tmp_path / "cache")])
    assert "b.png: needs the model named above" in second


def test_simulate_then_restore(cli, face, tmp_path):
    face.save(tmp_path / "f.png")
    assert (
        cli("simulate", tmp_path / "f.png", "--condition", "paper", "-o", tmp_path / "sim")[0] == 0
    )
    capture = np.load(tmp_path / "sim/f.npy")
    assert (capture.shape, capture.dtype) == ((256, 256, 3), np.float32)
    camera = (
        "--psf",
        tmp_path / "sim/mask.png",
        "--boundary",
        "circular",
        "--transfer",
        "display",
        "--gain",
        1,
    )
    assert cli("restore", tmp_path / "sim", *camera, *QUICK, "-o", tmp_path / "out")[0] == 0
    assert psnr(Image.open(tmp_path / "out/f.face1.png"), face) > 45


def test_simulate_keeps_the_shape_and_never_overwrites(cli, hopper, tmp_path):
    assert cli("simulate", hopper, "--size", 75, "--noise", 4, "--jpeg", 70, "-o", tmp_path)[0] == 0
    result = tmp_path / "grace_hopper.png"
    assert Image.open(result).size == (64, 75)
    assert cli("simulate", result, "--size", 30, "-o", tmp_path)[0] == 1
    assert Image.open(result).size == (64, 75)


def test_demo(cli, restorer, tmp_path):
    assert cli("demo", "-o", tmp_path)[0] == 0
    assert Image.open(tmp_path / "demo.png").info["lineament:level"] == "synthesised"
    assert {"distant.face1.png", "lensless.face1.png"} < set(names(tmp_path))


def test_demo_runs_offline_and_says_what_it_lacks(cli, offline, tmp_path):
    status, _, (notice,) = cli("demo", "-o", tmp_path)
    assert status == 0
    assert "without synthesis" in notice
    assert Image.open(tmp_path / "demo.png").info["lineament:level"] == "inferred"
