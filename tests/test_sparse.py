import numpy as np
import pytest
import torch
from helpers import is_grey, psnr, shrink
from sklearn.linear_model import Lasso
from torch.nn import functional as F

from lineament import Restorer, Settings
from lineament.sparse import patches, wavelets
from lineament.sparse.dictionary import learn_atoms
from lineament.sparse.lasso import lasso, lasso_cost


@pytest.mark.parametrize(
    ("shape", "levels"), [((16, 16), 1), ((3, 24, 40), 3), ((2, 1, 64, 16), 4)]
)
def test_transform_reconstructs_perfectly_and_keeps_energy(shape, levels):
    torch.manual_seed(0)
    x = torch.randn(shape)
    pyramid = wavelets.forward(x, levels)
    torch.testing.assert_close(wavelets.inverse(pyramid), x, atol=1e-5, rtol=0)
    energy = sum(part.abs().square().sum() for part in [pyramid.low, *pyramid.bands])
    torch.testing.assert_close(energy, x.square().sum(), rtol=1e-4, atol=0)


@pytest.mark.parametrize("level", [2, 3])
def test_transform_is_nearly_shift_invariant(level):
    """One tree alone, as in an ordinary wavelet transform, swings several times as much."""
    picture = torch.zeros(64, 64)
    picture[16:48] = 1
    bands = torch.stack([wavelets.forward(picture.roll(s, 0), level).bands[-1] for s in range(8)])
    both = bands.abs().square().sum((1, 2, 3))
    one = (bands.real[:, :3] + bands.real[:, 3:]).square().sum((1, 2, 3))
    assert both.std() / both.mean() < min(0.1, one.std() / one.mean() / 5)


def test_each_of_six_orientations_has_its_own_band():
    y, x = torch.meshgrid(torch.arange(128.0), torch.arange(128.0), indexing="ij")
    winners = []
    for degrees in (15, 45, 75, 105, 135, 165):
        angle, frequency = np.radians(degrees), 0.22 if degrees % 90 == 45 else 0.17
        wave = torch.cos(2 * np.pi * frequency * (np.cos(angle) * x + np.sin(angle) * y))
        energy = wavelets.forward(wave, 2).bands[1][:, 4:-4, 4:-4].abs().square().sum((1, 2))
        assert energy.max() > 0.7 * energy.sum()
        winners.append(int(energy.argmax()))
    assert sorted(winners) == list(range(6))


def test_cells_and_patches_round_trip():
    bands = wavelets.forward(torch.rand(20, 28), 2).bands
    cells = patches.to_cells(bands)
    overlap = patches.join(patches.cut(torch.ones(1, 5, 7), 3), (5, 7), 3)
    joined = patches.join(patches.cut(cells, 3), (5, 7), 3) / overlap
    torch.testing.assert_close(patches.from_cells(joined), bands)


@pytest.mark.parametrize("weight", [0.02, 0.15])
def test_lasso_matches_scikit_learn(weight):
    torch.manual_seed(0)
    atoms, signals = F.normalize(torch.randn(128, 40)), F.normalize(torch.randn(20, 40))
    peer = Lasso(weight / 40, fit_intercept=False, tol=1e-9, max_iter=100_000)
    expected = torch.from_numpy(peer.fit(atoms.T.double(), signals.T.double()).coef_).float()
    torch.testing.assert_close(lasso(signals, atoms, weight, 1e-10), expected, atol=1e-2, rtol=0)
    costs = [
        lasso_cost(signals, atoms, c, weight) for c in (lasso(signals, atoms, weight), expected)
    ]
    assert costs[0] == pytest.approx(costs[1], rel=5e-3)


def test_planted_atoms_are_learned():
    torch.manual_seed(0)
    planted = F.normalize(torch.randn(12, 30))
    batches = [(torch.randn(256, 12) * (torch.rand(256, 12) < 0.15)) @ planted for _ in range(40)]
    learned = learn_atoms(batches, torch.randn(24, 30), 0.1)
    assert (planted @ learned.T).abs().amax(1).min() > 0.98


@pytest.mark.parametrize("side", [16, 33, 44, 100])
@pytest.mark.parametrize("mode", ["RGB", "L"])
def test_uhsr_beats_bicubic(plain, face, side, mode):
    truth, small = (picture.convert(mode) for picture in (face, shrink(face, side)))
    (found,) = Restorer(Settings(method="uhsr"), plain.networks).restore(small, aligned=True).faces
    assert (found.level, is_grey(found.array)) == ("inferred", mode == "L")
    assert psnr(found.array, truth.convert("RGB")) > psnr(shrink(small, 256), truth) + 0.4


def test_own_dictionary_is_trained_and_used(cli, face, tmp_path):
    for name in "ab":
        face.save(tmp_path / f"{name}.png")
    shape = ("--atoms", 64, "--patch", 3, "--patches", 3000)
    assert cli("train", "dictionary", tmp_path, "-o", tmp_path / "run", *shape)[0] == 0
    restorer = Restorer(Settings(method="uhsr", weights=tmp_path / "run"))
    assert restorer.networks.dictionary.atoms.shape[0] == 64
    (found,) = restorer.restore(shrink(face, 44), aligned=True).faces
    assert psnr(found.array, face) > psnr(shrink(face, 44), face) + 0.2
