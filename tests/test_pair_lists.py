from pathlib import Path

import numpy as np
import pytest

from lineament import InputError
from lineament.evaluation.pair_lists import read_pairs
from lineament.evaluation.subjects import Subject

FILES = ["p.jpg", "q.jpg", "r.jpg", "Al_0001.jpg", "Al_0002.jpg", "7.jpg", "1.jpg"]
EXPECTED = [("p.jpg", "q.jpg", True), ("r.jpg", "p.jpg", False)]


@pytest.fixture
def read(tmp_path):
    def call(text):
        (tmp_path / "pairs.csv").write_text(text)
        subjects = [Subject(Path(name), name, name) for name in FILES]
        pairs = read_pairs(tmp_path / "pairs.csv", subjects)
        return [(pair.probe.file, pair.reference.file, pair.mated) for pair in pairs]

    return call


@pytest.mark.parametrize("seed", range(60))
def test_columns_are_found_by_their_headings(read, seed):
    rng = np.random.default_rng(seed)
    headings = [
        ("probe", "reference", "label"),
        ("Query_Image", "galleryImage", "is_same"),
        ("img1", "img2", "same"),
        ("file_a", "file_b", "Match"),
    ][seed % 4]
    columns = [
        (headings[0], "p.jpg", "r.jpg"),
        (headings[1], "q.jpg", "p.jpg"),
        (headings[2], "1", "0"),
        *[("fold", "0", "1"), ("note", "", '"so, so; so"')][: rng.integers(3)],
    ]
    separator = rng.choice(list(",;\t"))
    lines = [separator.join(row) for row in zip(*rng.permutation(columns), strict=True)]
    titles = ["Pairs of May, by hand", "Pair list 1", ""][: rng.integers(4)]
    assert read("\n".join(titles + lines)) == EXPECTED


@pytest.mark.parametrize(
    "text",
    [
        "My pairs\np.jpg,q.jpg,1\nr.jpg,p.jpg,0",
        "p.jpg,q.jpg,1,0.93\nr.jpg,p.jpg,0,0.12",
        "probe,reference,different\np,q,0\nr,p,1",
        "probe,reference,label\np,q,1.00E+00\nr,p,0.0",
        "Bild,Vergleich,gleich\np,q,1\nr,p,0",
        "probe,reference,label\np,q,1\nprobe,reference,label\nr,p,0",
        ",reference,probe,label\n0,q,p,True\n1,p,r,False",
    ],
)
def test_other_tables(read, text):
    assert read(text) == EXPECTED


def test_numbered_pictures_and_lfw_under_a_title(read):
    assert read("reference,probe,label\n7,1,1") == [("1.jpg", "7.jpg", True)]
    for top in ("View 2\n10\t300", "name,imagenum1,imagenum2"):
        assert read(f"{top}\nAl,1,2") == [("Al_0001.jpg", "Al_0002.jpg", True)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("p.jpg,q.jpg\np.jpg,q.jpg,1", "line 1: expected"),
        ("p.jpg,q.jpg,1,0", "line 1: .*header"),
        ("probe,reference,fold,score\np,q,1,0.5", "line 1: .*headed label"),
        ("Title\nprobe,reference,label\np,q,1\np,r,maybe", "line 4: .*maybe"),
        ("probe,reference,label\np,x.jpg,1", "line 2: no picture is called x.jpg"),
        (
            "probe,reference,label,note\nx.jpg,y.jpg,1,a\np,q,1,b",
            "line 2: no picture is called x.jpg",
        ),
        ("probe,reference,label\nx,y,1\np,q,1", "line 2: no picture is called x"),
        ("probe,reference,label", "lists no pairs"),
    ],
)
def test_what_is_unclear_is_refused_with_its_line(read, text, message):
    with pytest.raises(InputError, match=message):
        read(text)
