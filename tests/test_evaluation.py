import numpy as np
import pytest
import torch
from helpers import shrink, tensor
from PIL import Image
from scipy import ndimage
from skimage.metrics import peak_signal_noise_ratio

import lineament
from lineament.evaluation import measures
from lineament.evaluation.benchmark import Benchmark, Gallery, Score
from lineament.evaluation.conditions import condition
from lineament.evaluation.summary import summarise
from lineament.files.listing import list_inputs
from lineament.networks.recogniser import Recogniser


def test_psnr_matches_scikit_image(face):
    a, b = tensor(face), tensor(shrink(shrink(face, 32), 256))
    assert measures.psnr(b, a) == pytest.approx(
        peak_signal_noise_ratio(a.numpy(), b.numpy()), abs=1e-3
    )


def test_band_contrasts_match_scipy(face):
    large = shrink(face, 1024)
    grey = np.asarray(large.convert("F")) / 255
    blurred = [ndimage.gaussian_filter(grey, s)[320:896, 256:768] for s in (1, 2, 4, 8)]
    assert measures.band_contrasts(tensor(large)).tolist() == pytest.approx(
        np.diff(blurred, axis=0).std((1, 2)), rel=0.01
    )


def test_summary_takes_the_right_means():
    scores = [Score("f", "dim", "linear", True, x, 20, x > 0.5, [x, 1, 1]) for x in (0.2, 0.8)]
    (row,) = summarise(scores)
    assert (row.identity, row.rank1, row.sharpness[0]) == pytest.approx((0.5, 0.5, 0.4))
    assert row.identity_margin == pytest.approx(1.96 * 0.3)


def test_baselines_match_an_independent_implementation(shared, plain, judge):
    mask = lineament.random_mask(256)
    cameras = {name: condition(name, mask) for name in ("clean-32", "cctv-44")}
    benchmark = Benchmark(cameras, ["baseline"], plain, judge)
    items = list_inputs([shared / "data/test/ffhq256"]).inputs
    rows = summarise(
        [c.scores[0] for n, item in enumerate(items) for c in benchmark.score(item, n)]
    )
    assert [row.identity for row in rows] == pytest.approx([0.629, 0.489], abs=0.02)
    assert [row.psnr for row in rows] == pytest.approx([23.90, 22.91], abs=0.2)


def test_gallery_knows_people_by_name(shared, judge):
    london = shared / "data/test/london"
    gallery = Gallery(list_inputs([london / "neutral"]).inputs[:8], judge)
    first, second = sorted((london / "smiling").iterdir())[:2]
    template = judge.template(tensor(Image.open(first)))
    assert [gallery.is_first(name, template) for name in (first.stem, second.stem, "?")] == [
        True,
        False,
        None,
    ]


def test_wrong_recogniser_is_named(shared):
    with pytest.raises(lineament.ModelError, match="112"):
        Recogniser(shared / "models/yunet.onnx")


@pytest.mark.parametrize("name", ["clean", "clean-0", "dusk"])
def test_unknown_condition(name):
    with pytest.raises(lineament.SettingsError, match="clean-N"):
        condition(name, torch.ones(1, 256, 256))
