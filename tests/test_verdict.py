"""Why a face is not reliable, where that is said, and faces that were hidden on purpose."""

import shutil
from pathlib import Path
from xml.etree import ElementTree

import numpy as np
import pytest
from helpers import psnr, shrink
from main_job import write_video
from PIL import Image, ImageDraw, ImageFilter

import lineament
from lineament.evaluation.benchmark import Score
from lineament.evaluation.verdicts import verdicts
from lineament.reports.results import report_results

FACE = 180, 72, 272, 168
SOURCE_TYPE = ".//{http://iptc.org/std/Iptc4xmpExt/2008-02-29/}DigitalSourceType"


def blurred(picture):
    return picture.filter(ImageFilter.GaussianBlur(6))


def pixelated(picture):
    small = picture.reduce(8)
    return small.resize((8 * small.width, 8 * small.height), Image.NEAREST)


def barred(picture):
    ImageDraw.Draw(picture).rectangle((0, 20, 92, 42), "black")
    return picture


@pytest.mark.parametrize("hide", [blurred, pixelated, barred])
@pytest.mark.parametrize("method", ["anchored", "uhsr"])
def test_a_hidden_face_stays_as_it_was_recorded(plain, astronaut, hide, method):
    picture = Image.fromarray(astronaut)
    picture.paste(hide(picture.crop(FACE)), FACE[:2])
    settings = lineament.Settings(method=method, scale=1, variants=int(method == "anchored"))
    result = lineament.Restorer(settings, plain.networks).restore(
        picture, box=(203.5, 101, 247, 103.5, 224, 146)
    )
    (face,) = result.faces
    assert (face.record.reasons, face.level, face.reliable) == (["hidden"], "measured", False)
    assert (face.extras, face.record.camera) == ({}, None)
    assert psnr(result.scene.array[72:168, 176:272], picture.crop((176, 72, 272, 168))) > 30


@pytest.mark.parametrize("change", [blurred, pixelated])
def test_the_same_done_to_the_whole_picture_hides_nobody(plain, astronaut, change):
    (face,) = plain.restore(change(Image.fromarray(astronaut)), box=(180, 72, 92, 96)).faces
    assert "hidden" not in face.record.reasons


@pytest.mark.parametrize(
    ("name", "reasons"),
    [
        ("cases/footage/hidden-blur.jpg", {"hidden"}),
        ("cases/footage/hidden-eyes.jpg", {"hidden"}),
        ("cases/footage/mask.jpg", {"covered"}),
        ("real/cctv/032-camera2.jpg", {"pose"}),
        ("real/cctv/032-camera5.jpg", {"pose"}),
    ],
)
def test_real_faces_in_doubt_get_no_synthesis(shared, with_yunet, name, reasons):
    (face,) = lineament.restore(shared / "data" / name).faces
    assert reasons <= set(face.record.reasons)
    assert face.level != "synthesised"


def test_a_face_whose_mouth_is_beyond_the_picture_is_cut_off(plain, astronaut):
    (face,) = plain.restore(astronaut[:138], box=(203.5, 101, 247, 103.5, 224, 146)).faces
    assert face.record.reasons == ["cut_off"]


def test_only_a_face_that_really_strays_disagrees(plain, hopper, tmp_path, monkeypatch):
    monkeypatch.setattr("lineament.methods.registry._added", {})
    write_video(Image.open(hopper), tmp_path / "x.mp4")
    (contrasty,) = plain.restore(tmp_path / "x.mp4").faces
    assert contrasty.residual > 3
    assert contrasty.reliable
    mirror = lineament.register_method("mirror")
    mirror(lambda problems, _: [problem.measured.flip(2) for problem in problems])
    restorer = lineament.Restorer(lineament.Settings(method="mirror"), plain.networks)
    assert restorer.restore(tmp_path / "x.mp4").faces[0].record.reasons == ["disagreement"]


def test_the_reason_is_in_the_line_the_record_the_picture_and_the_report(cli, face, tmp_path):
    shrink(face, 18).save(tmp_path / "x.png")
    out = tmp_path / "out"
    _, lines, _ = cli("restore", tmp_path / "x.png", "--aligned", "--detail", 0, "-o", out)
    assert lines[0].endswith("1 face, 1 not reliable (too few pixels)")
    record = lineament.read_record(out / "x.json")
    assert (record.version, record.faces[0].reasons) == (2, ["few_pixels"])
    sentence = "Not reliable: too few pixels."
    assert Image.open(out / "x.face1.png").text["lineament:verdict"] == sentence
    assert sentence in (out / "report.html").read_text()


def test_a_version_1_face_is_shown_as_not_yet_judged(tmp_path):
    shutil.copy(Path(__file__).with_name("formats") / "record-1.json", tmp_path)
    page = report_results(tmp_path, []).read_text()
    assert "Not yet judged" in page
    assert "Reliable." not in page


def test_pictures_with_a_models_work_carry_iptcs_source_type(cli, face, tmp_path):
    shrink(face, 44).save(tmp_path / "x.png")
    cli("restore", tmp_path / "x.png", "--stages", "--detail", 0, "-o", tmp_path / "out")
    marked = set()
    for path in (*tmp_path.glob("out/*.png"), *tmp_path.glob("out/report_files/*")):
        if xmp := Image.open(path).info.get("xmp"):
            kind = ElementTree.fromstring(xmp).findtext(SOURCE_TYPE)
            assert kind.endswith("/digitalsourcetype/compositeWithTrainedAlgorithmicMedia")
            marked.add(path.name if path.suffix == ".png" else "strip")
    assert marked == {"x.face1.png", "x.scene.png", "strip"}


def test_the_verdicts_figures_are_counted_over_all_conditions():
    identities = np.linspace(0.01, 0.96, 20)
    scores = [
        Score("f", f"c{n % 3}", "m", True, identity, measured_ipd=n**2, reliable=n % 2 == 0)
        for n, identity in enumerate(identities)
    ]
    (found,) = verdicts(scores)
    assert (found.reliable, found.reliable_but_wrong) == (10, 5)
    assert (found.good, found.good_and_reliable) == (5, 2)
    assert found.rank_correlation == pytest.approx(1)
