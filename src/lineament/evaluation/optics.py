"""Figures about lensless cameras: one camera's conditioning, and which mask keeps most identity."""

from dataclasses import replace
from pathlib import Path
from typing import get_args

import numpy as np
import torch
from matplotlib.figure import Figure
from torch.nn import functional as F

from lineament.cameras.lensless import LenslessCamera
from lineament.cameras.masks import make_mask
from lineament.evaluation.conditions import through
from lineament.evaluation.shots import Condition, Masked
from lineament.evaluation.summary import Row
from lineament.files.figures import save_figure
from lineament.networks.refiner import SIZE
from lineament.options import Mask
from lineament.physics import Sensor, Separable
from lineament.physics.convolution import transfer_function
from lineament.pixels import size_of
from lineament.solvers.binning import bin_psf
from lineament.solvers.spectrum import frequencies

LIGHT_LEVELS = (4_000, 40_000, 400_000, 4_000_000)
ROOM_LEVELS = (40_000, 400_000)


def masked_camera(kind: Mask, electrons: float, size: int = SIZE) -> LenslessCamera:
    """A mask half as wide as the sensor. `electrons` is for a half-open one."""
    mask = make_mask(kind, size // 2, feature=1)
    psf = F.pad(mask, (0, size - mask.shape[2], 0, size - mask.shape[1]))
    openness = float(mask.sum()) / (0.5 * (size // 2) ** 2)
    return LenslessCamera(psf, "circular", gain=1, sensor=Sensor(electrons * openness))


def mask_conditions() -> dict[str, Condition]:
    """Each mask before a circular sensor, and before a cropped one in a lit room."""
    conditions: dict[str, Condition] = {}
    for kind in get_args(Mask):
        for level in LIGHT_LEVELS:
            conditions[f"{kind}-{level}"] = Masked(masked_camera(kind, level))
        for level in ROOM_LEVELS:
            camera = masked_camera(kind, level)
            psf = camera.convolution.psf.roll((SIZE // 4, SIZE // 4), (1, 2))
            conditions[f"{kind}-{level}-room"] = through(
                replace(camera, psf=psf, boundary="cropped"), "room"
            )
    return conditions


def _by_mask(rows: list[Row]) -> dict[str, list[float]]:
    """Of the last method."""
    table: dict[str, list[float]] = {}
    for row in rows:
        if row.method == rows[-1].method:
            table.setdefault(row.condition.split("-")[0], []).append(row.identity or 0)
    return table


def mask_table(rows: list[Row]) -> dict[str, list[str]]:
    return {
        "Scene": ["circular"] * len(LIGHT_LEVELS) + ["room"] * len(ROOM_LEVELS),
        "Electrons": [f"{level:,}" for level in (*LIGHT_LEVELS, *ROOM_LEVELS)],
        **{kind: [f"{x:.3f}" for x in values] for kind, values in _by_mask(rows).items()},
    }


def plot_masks(rows: list[Row], path: Path) -> Path:
    figure = Figure(figsize=(6.5, 4.5), dpi=110, layout="constrained")
    axes, count = figure.subplots(), len(LIGHT_LEVELS)
    for kind, values in _by_mask(rows).items():
        (line,) = axes.semilogx(LIGHT_LEVELS, values[:count], "o-", label=kind)
        axes.semilogx(ROOM_LEVELS, values[count:], "s--", color=line.get_color())
    axes.set(
        xlabel="Electrons per pixel, behind a half-open mask",
        ylabel=f"Identity ({rows[-1].method})",
        title="Dashed: a cropped sensor in a lit room",
    )
    axes.grid(alpha=0.3)
    axes.legend()
    return save_figure(figure, path)


def draw_camera(camera: LenslessCamera, path: Path) -> Path:
    """The PSF, the transfer function, and how weakly each ring of frequencies is passed."""
    figure = Figure(figsize=(14, 4.4), dpi=110, layout="constrained")
    first, second, third = figure.subplots(1, 3)
    if isinstance(camera.psf, Separable):
        for axes, (name, planes) in zip(
            (first, second), camera.psf.state_dict().items(), strict=True
        ):
            matrix = planes.reshape(-1, *size_of(planes)).mean(0)
            axes.imshow(matrix.numpy(), cmap="gray", aspect="auto")
            axes.set_title(f"The {name} matrix")
            singular = torch.linalg.svdvals(matrix)
            third.semilogy(singular / singular[0], label=name)
        third.set(title="Conditioning", xlabel="Rank", ylabel="Singular value")
    else:
        binning = -(-max(size_of(camera.psf)) // 1024)
        psf = bin_psf(camera.convolution.psf, binning).mean(0)
        gain = transfer_function(psf, size_of(psf)).abs().clamp_min(1e-7)
        first.imshow(psf.clamp_min(0).sqrt().numpy(), cmap="gray")
        first.set_title("PSF (square root)" + f", binned by {binning}" * (binning > 1))
        whole = torch.fft.fftshift(torch.fft.fft2(psf).abs()).clamp_min(1e-7).log10()
        shown = second.imshow(
            whole.numpy(),
            cmap="magma",
            extent=(-0.5, 0.5, 0.5, -0.5),
            vmin=float(whole.median()) - 1.5,
        )
        second.set(title="Transfer function, log₁₀ |H|", xlabel="Cycles per pixel")
        figure.colorbar(shown, ax=second)
        ring = (frequencies(size_of(psf)) * 100).round()
        rings = [r for r in range(1, 51) if (ring == r).any()]
        low, middle, high = np.transpose(
            [np.quantile(gain[ring == r], (0.05, 0.5, 0.95)) for r in rings]
        )
        third.fill_between(
            np.divide(rings, 100), low, high, alpha=0.25, label="5th to 95th percentile"
        )
        third.semilogy(np.divide(rings, 100), middle, label="median")
        title = f"Conditioning: noise grows {1 / float(gain.median()):,.0f}× at the median"
        third.set(title=title, xlabel="Cycles per pixel", ylabel="|H|")
    third.grid(alpha=0.3)
    third.legend()
    return save_figure(figure, path)
