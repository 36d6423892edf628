from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import shrink, tensor
from PIL import Image
from scipy import ndimage
from scipy.optimize import brentq
from scipy.stats import binomtest
from skimage.color import rgb2lab
from skimage.metrics import peak_signal_noise_ratio
from sklearn import metrics

import lineament
from lineament.evaluation import measures
from lineament.evaluation.benchmark import Benchmark, Score
from lineament.evaluation.conditions import GROUPS, condition
from lineament.evaluation.fairness import fifths
from lineament.evaluation.recognition import Comparisons, recognition, roc_curve
from lineament.evaluation.subjects import Subject, list_subjects
from lineament.evaluation.summary import summarise, wilson
from lineament.faces.alignment import crop
from lineament.pixels import middle, resize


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
    subjects = list_subjects(shared / "data/test/ffhq256", "", None)
    rows = summarise(
        [c.scores[0] for n, subject in enumerate(subjects) for c in benchmark.score(subject, n)]
    )
    assert [row.identity for row in rows] == pytest.approx([0.629, 0.489], abs=0.02)
    assert [row.psnr for row in rows] == pytest.approx([23.90, 22.91], abs=0.2)


@pytest.mark.parametrize(
    ("faces", "expected"),
    [
        (
            100,
            {"motion-64": 0.290, "defocus-128": 0.341, "interlaced-64": 0.246, "night-64": 0.448},
        ),
        (
            100,
            {"backlit-64": 0.652, "sharpened-44": 0.670, "forwarded-44": 0.649, "zoomed-32": 0.419},
        ),
        (100, {"h264-48": 0.730}),
        (24, {"clip-48": 0.708}),
    ],
)
def test_field_baselines_match_an_independent_implementation(shared, plain, judge, faces, expected):
    benchmark = Benchmark(
        {name: condition(name) for name in expected}, ["baseline"], plain, judge, aligned=True
    )
    subjects = list_subjects(shared / "data/test/ffhq256", "", None)[:faces]
    rows = summarise(
        [c.scores[0] for n, one in enumerate(subjects) for c in benchmark.score(one, n)]
    )
    assert {row.condition: row.identity for row in rows} == pytest.approx(expected, abs=0.02)


@pytest.mark.parametrize("name", ",".join(GROUPS.values()).split(","))
def test_every_condition_knows_where_an_unaligned_face_is(face, name):
    chosen = condition(name)
    whole, within = (chosen.shoot(tensor(face), np.random.default_rng(1), x) for x in (False, True))
    assert abs(np.angle(within.square.across)) > 0.01
    if chosen.lensless is None:
        assert within.square.side == pytest.approx(whole.shown.shape[-1], abs=1)
        errors = [
            middle(
                crop(within.shown, within.square.moved(shift), 64) - resize(whole.shown, (64, 64))
            ).std()
            for shift in (0, 0.04, -0.04, 0.04j, -0.04j)
        ]
        assert np.argmin(errors) == 0


def test_results_in_a_scene_are_scored_in_the_truths_square(plain, judge, face, tmp_path):
    face.save(tmp_path / "x.png")
    conditions = {name: condition(name) for name in ("clean-128", "paper")}
    benchmark = Benchmark(conditions, ["baseline", "linear"], plain, judge, unaligned=True)
    for case in benchmark.score(Subject(tmp_path / "x.png", "x.png", "x"), 0):
        assert all(score.identity > 0.97 and score.psnr > 24 for score in case.scores), case.scores


def test_the_bench_is_built_as_described(face, shared, with_yunet, judge, tmp_path):
    def saved(name):
        chosen = condition(name)
        (capture,) = chosen.shoot(tensor(face), np.random.default_rng(0)).frames
        return capture.astype(float), chosen.saved_psf.astype(float)

    dark, offset, gamma, shaded, wall = map(saved, ("dark", "offset", "gamma", "shaded", "wall"))
    assert [(x.shape[:2], x.max()) for x in dark] == [((240, 320), 3276)] * 2
    assert all(np.array_equal(a + 256, b) for a, b in zip(dark, offset, strict=True))
    assert [x.max() for x in gamma] == [231, 231]
    gain = shaded[0].mean(2) / dark[0].mean(2)
    assert gain[120, 40] / gain[120, 160] == pytest.approx(1 + (119.5 / 199.3) ** 2, rel=0.01)
    assert wall[0].min() > 1500 > 10 * dark[0].min()
    # An independent simulator's diffuser passes as much at each frequency, to within a third.
    theirs = np.asarray(Image.open(shared / "data/cases/lensless/control/psf.tiff"), float)
    radius = np.hypot(np.fft.fftfreq(240)[:, None], np.fft.fftfreq(320))
    for ring in (np.abs(radius - mean) < 0.02 for mean in (0.05, 0.1, 0.2, 0.4)):
        a, b = (np.abs(np.fft.fft2(x.squeeze() / x.sum()))[ring].mean() for x in (dark[1], theirs))
        assert a == pytest.approx(b, rel=0.33)
    face.save(tmp_path / "x.png")
    benchmark = Benchmark({"dark": condition("dark")}, ["inferred"], lineament.Restorer(), judge)
    assert (
        benchmark.score(Subject(tmp_path / "x.png", "x.png", "x"), 0)[0].scores[0].identity > 0.85
    )


def test_skin_colour_matches_scikit_image():
    colour = np.array([190, 140, 110], np.uint8)
    found = measures.skin_colour(tensor(np.tile(colour, (256, 256, 1))))
    assert found == pytest.approx(rgb2lab(colour), abs=0.4)


def test_wilson_interval_matches_scipy():
    for right in (0, 7, 51):
        expected = binomtest(right, 51).proportion_ci(method="wilson")
        assert wilson(right / 51, 51) == pytest.approx(tuple(expected), abs=1e-4)


def comparisons(seed, people=30):
    rng = np.random.default_rng(seed)
    subjects = [Subject(Path(str(n)), str(n), str(n)) for n in range(people)]
    same = np.eye(people, dtype=bool)
    return Comparisons(("", "", ""), subjects, subjects, rng.normal(0.2 * same, 0.1), same)


@pytest.mark.parametrize("seed", range(3))
def test_curves_match_scikit_learn(seed):
    group = comparisons(seed)
    false, true, _ = metrics.roc_curve(
        group.is_mated.ravel(), group.cosines.ravel(), drop_intermediate=False
    )
    assert np.array(roc_curve(group.mated, group.non_mated)) == pytest.approx(
        np.array([false, true])
    )
    found = recognition(group)
    error = brentq(lambda x: 1 - x - np.interp(x, false, true), 0, 1)
    assert found.equal_error_rate == pytest.approx(error, abs=1e-3)
    assert found.rank_curve[:5] == pytest.approx(
        [metrics.top_k_accuracy_score(range(30), group.cosines, k=k) for k in range(1, 6)]
    )


def test_error_rate_and_accuracy_of_two_normal_distributions():
    rng = np.random.default_rng(0)
    mated = rng.random(20000) < 0.5
    found = recognition(Comparisons(("", "", ""), [], [], rng.normal(2.0 * mated, 1), mated))
    assert (found.equal_error_rate, found.accuracy) == pytest.approx((0.1587, 0.8413), abs=0.008)


def test_ranks_count_people_and_pass_over_the_picture_itself():
    others = [Subject(Path(name), name, name[0]) for name in ("a1", "a2", "b1", "b2", "c1")]
    cosines = np.array([[np.nan, 0.3, 0.5, 0.4, 0.1], [0.1, 0.1, 0.1, 0.1, np.nan]])
    mated = np.array([[1, 1, 0, 0, 0], [0, 0, 0, 0, 1]], bool)
    assert Comparisons(("", "", ""), others[::4], others, cosines, mated).ranks() == [2, None]


def test_fifths_follow_the_skin():
    scores = [
        Score(str(n), "dim", method, True, gain * n / 100, skin_lightness=90 - n, skin_shift=n)
        for method, gain in (("baseline", 1), ("anchored", 2))
        for n in range(20)
    ]
    darkest, *_, lightest = fifths(scores)
    assert (darkest.lightness, darkest.skin_shift, darkest.faces) == ((71, 74), 17.5, 4)
    assert (darkest.gain, lightest.gain, darkest.mean_gain) == pytest.approx((0.175, 0.015, 0.095))


@pytest.mark.parametrize("name", ["clean", "clean-0", "dusk"])
def test_unknown_condition(name):
    with pytest.raises(lineament.SettingsError, match="clean-N"):
        condition(name, torch.ones(1, 256, 256))
