import numpy as np
import pytest

from lineament.files.listing import list_inputs


def names(listing):
    return [item.relative.as_posix() for item in listing.inputs]


def test_linked_folders_are_followed_and_loops_are_not(tmp_path):
    for name in ("in/real/a.jpg", "in/.store/b.dng", "away/c.jpg", "away/notes.txt", "other.jpg"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    links = {"again": "real", "shown": ".store", "far": "../away", "up": "..", "self": "self"}
    for name, target in (links | {"real/loop": ".."}).items():
        (tmp_path / "in" / name).symlink_to(target)
    listing = list_inputs([tmp_path / "in"])
    assert names(listing) == ["far/c.jpg", "real/a.jpg", "shown/b.dng"]
    assert sorted(path.name for path in listing.skipped) == ["notes.txt", "self", "up"]


@pytest.mark.parametrize("seed", range(10))
def test_each_file_once_however_folders_are_linked(tmp_path, seed):
    rng, folders = np.random.default_rng(seed), [tmp_path]
    for number in range(8):
        folders.append(folders[rng.integers(len(folders))] / f"d{number}")
        folders[-1].mkdir()
        (folders[-1] / "x.png").touch()
    for number, (source, target) in enumerate(rng.integers(9, size=(12, 2))):
        (folders[source] / f"a{number}").symlink_to(folders[target])
    found = [item.path for item in list_inputs([tmp_path]).inputs]
    assert sorted(found) == sorted(folder / "x.png" for folder in folders[1:])
