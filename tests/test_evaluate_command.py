import csv
import json
import shutil
from unicodedata import normalize

import numpy as np
import pytest
from helpers import identity, shrink
from PIL import Image

from lineament.evaluation.pair_lists import Pair, read_pairs
from lineament.evaluation.subjects import Subject

QUICK = "--conditions", "clean-32", "--methods", "baseline"
PAIRS = "2\t2\nP0\t1\t2\nP1\t1\t2\nP0\t1\tP1\t2\nP2\t1\tP3\t1\n"


@pytest.fixture(scope="module")
def people(shared, tmp_path_factory):
    """Four people as LFW lays them out: a folder each, and faces small in their pictures."""
    folder = tmp_path_factory.mktemp("people")
    london = shared / "data/test/london"
    for number, path in enumerate(sorted((london / "neutral").iterdir())[:4]):
        (folder / f"P{number}").mkdir()
        for shot, look in enumerate(("neutral", "smiling"), 1):
            face = np.asarray(shrink(Image.open(london / look / path.name), 160))
            photo = Image.fromarray(np.pad(face, ((40, 50), (45, 45), (0, 0)), "edge"))
            photo.rotate(6 * shot, Image.BICUBIC).save(
                folder / f"P{number}/P{number}_{shot:04}.png"
            )
    return folder


@pytest.fixture
def evaluate(cli, shared, tmp_path):
    def call(*arguments, status=0):
        judge = "--recogniser", shared / "models/arcface-casia.onnx"
        done, _, errors = cli("evaluate", *arguments, *judge, "-o", tmp_path / "out")
        assert done == status, errors
        return errors if status else json.loads((tmp_path / "out/evaluation.json").read_text())

    return call


def table(path):
    with path.open(encoding="utf-8-sig", newline="") as stream:
        return list(csv.reader(stream))


def test_a_folder_per_person_gives_mated_pairs(evaluate, people, tmp_path):
    original, degraded = evaluate(people, *QUICK)["recognition"]
    assert (original["mated_pairs"], original["non_mated_pairs"]) == (8, 48)
    assert original["mated"] > 0.75  # Only if the faces were found and framed.
    assert original["equal_error_rate"] == 0
    assert 0.4 < degraded["mated"] < original["mated"] - 0.1
    _, persons, *lines = table(tmp_path / "out/comparisons.csv")
    mated = [
        float(cell)
        for line in lines
        for cell, person in zip(line[5:], persons[5:], strict=True)
        if cell and line[2] == "baseline" and person == line[4]
    ]
    assert np.mean(mated) == pytest.approx(degraded["mated"], abs=1e-4)
    assert all((tmp_path / "out" / name).exists() for name in ("roc.png", "ranks.png"))


def test_folders_that_are_sessions(evaluate, shared):
    original, _ = evaluate(shared / "data/test/london", *QUICK, "--limit", 3)["recognition"]
    assert (original["mated_pairs"], original["rank_curve"][0]) == (3, 1)


@pytest.mark.parametrize(
    "text",
    [
        PAIRS,
        "\ufeff" + PAIRS.replace("\t", " ").replace("\n", "\r\n") + "\r\n",
        "a;b;same\nP0\\P0_0001.png;P0/P0_0002.png;TRUE\nP1_0001;P1_0002;1\n"
        '"P0_0001.png";P1_0002.png;0\nP2_0001.png;P3_0001.png;FALSE\n;;\n',
    ],
)
def test_pair_lists(text, evaluate, people, tmp_path):
    (tmp_path / "pairs.txt").write_bytes(text.encode())
    _, found = evaluate(people, *QUICK, "--pairs", tmp_path / "pairs.txt")["recognition"]
    assert (found["mated_pairs"], found["non_mated_pairs"], found["equal_error_rate"]) == (2, 2, 0)
    assert table(tmp_path / "out/comparisons.csv")[-1][3:6] == [
        "P2/P2_0001.png",
        "P3/P3_0001.png",
        "0",
    ]


@pytest.mark.parametrize(("line", "cause"), [("P0 1 9", "P0_0009"), ("P0 1", "expected")])
def test_a_wrong_pair_names_its_line(line, cause, evaluate, people, tmp_path):
    (tmp_path / "pairs.txt").write_text(PAIRS + line)
    (error,) = evaluate(people, *QUICK, "--pairs", tmp_path / "pairs.txt", status=1)
    assert "line 6" in error
    assert cause in error


def test_real_probes_against_a_gallery(evaluate, people, tmp_path):
    (tmp_path / "probes").mkdir()
    for name in ("P0", "P1"):
        shrink(Image.open(people / name / f"{name}_0002.png"), 80).save(
            tmp_path / f"probes/{name}.jpg"
        )
    Image.new("RGB", (60, 50), "grey").save(tmp_path / "probes/P2.png")
    found = evaluate(tmp_path / "probes", "--real", "--gallery", people, "--methods", "inferred")
    assert [(s["found"], s["identity"]) for s in found["scores"]] == [(True, None)] * 2 + [
        (False, None)
    ]
    assert [score["rank1"] for score in found["scores"][:2]] == [True, True]


def test_another_tools_results_and_names_that_stay_text(evaluate, face, judge, tmp_path):
    for folder in ("faces", "theirs/restored_faces"):
        (tmp_path / folder).mkdir(parents=True)
    for name in ("=1+1", "missed"):
        face.save(tmp_path / f"faces/{name}.png")
    theirs = shrink(shrink(face, 48), 512)
    theirs.save(tmp_path / "theirs/restored_faces/=1+1_00.png")
    found = evaluate(tmp_path / "faces", *QUICK, "--results", f"$x^$={tmp_path / 'theirs'}")
    first, second = (score for score in found["scores"] if score["method"] == "$x^$")
    assert first["identity"] == pytest.approx(identity(judge, theirs, face), abs=0.01)
    assert not second["found"]
    assert table(tmp_path / "out/scores.csv")[1][3] == "'=1+1.png"


def test_only_an_earlier_evaluations_files_are_replaced(evaluate, people, tmp_path):
    evaluate(people, *QUICK)
    shutil.copytree(people / "P0", tmp_path / "two")
    evaluate(tmp_path / "two", *QUICK)
    assert not (tmp_path / "out/roc.png").exists()
    (tmp_path / "out/roc.png").write_text("mine")
    (error,) = evaluate(people, *QUICK, status=1)
    assert "in the way" in error
    assert (tmp_path / "out/roc.png").read_text() == "mine"


@pytest.mark.parametrize(
    "text",
    ["a,Jose\u0301,1\n", "sep=;\nfirst;second;same\na;José;1.0\n", "1 a.jpg José.jpg\n"],
)
@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_pair_lists_as_other_programs_write_them(text, form, tmp_path):
    one, other = (Subject(tmp_path, f"{x}.jpg", x) for x in ("a", normalize(form, "José")))
    (tmp_path / "pairs.csv").write_bytes(text.encode())
    assert read_pairs(tmp_path / "pairs.csv", [one, other]) == [Pair(one, other, True)]
