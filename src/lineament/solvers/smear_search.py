"""Finding a straight smear or a defocus in a face, from the gaps that it leaves in the spectrum.

The power at each frequency is taken to be |H|² · face + noise. Both of those are smooth, with a few
unknowns; |H|² has dark stripes or rings. Whittle's likelihood says which kernel, if any, explains
it. Lengths here are shares of the window's side, and frequencies are cycles across it.
"""

import math
from dataclasses import dataclass
from functools import cache
from typing import TypeAlias

import torch
from torch import Tensor
from torch.nn import functional as F

from lineament.physics.convolution import squared
from lineament.physics.smears import Defocus, Motion
from lineament.pixels import blur, resize, to_grey, to_linear
from lineament.solvers.periodogram import taper

_Found: TypeAlias = Motion | Defocus
_HIGHEST, _MOST_PIXELS, _FEWEST_PIXELS = 36, 128, 34
_LENGTHS = (0.04 * 1.13 ** torch.arange(15)).tolist()
_ANGLES = range(0, 180, 6)
_RADII = (0.018 * 1.05 ** torch.arange(28)).tolist()
_LEAKAGE = torch.tensor([0.09, 0.82, 0.09])
"""The share of each frequency's power that the taper moves to its neighbours."""
_USUAL = torch.tensor([0.0, 3.2, 0.3, 0.2, 0.0, 0.0, 0.0, 0.0, 0.0])
_SPREAD = torch.tensor([10.0, 0.25, 0.5, 0.15, 0.15, 0.15, 0.15, 10.0, 0.3])
"""Of the unknowns: the face's log power, its slope, the lens's softness, and four terms for how it
changes with direction; the noise's log power, and its fall."""
_TAIL = 3
"""A straight edge puts far more power on one line than chance would, so outliers count for less."""
_SURE = 50.0
"""The least gain in log likelihood over no smear."""
_HINT = 4.5
"""In standard deviations: so plainly must some kernel's gaps show, for the search to go on."""


@dataclass(frozen=True, eq=False)
class _Spectrum:
    used: Tensor
    """Which of the frequencies up to the highest."""
    power: Tensor
    terms: Tensor
    """(9, F): what each unknown multiplies."""

    def parts(self, gains: Tensor, unknowns: Tensor) -> tuple[Tensor, Tensor]:
        face = gains * (unknowns[:, :-2] @ self.terms[:-2]).exp()
        return face, (unknowns[:, -2:] @ self.terms[-2:]).exp()

    def cost(self, gains: Tensor, unknowns: Tensor) -> Tensor:
        expected = torch.add(*self.parts(gains, unknowns))
        doubt = ((unknowns - _USUAL) / _SPREAD).square().sum(1) / 2
        return (expected.log() + (_TAIL + 1) * (self.power / expected / _TAIL).log1p()).sum(
            1
        ) + doubt

    def hint(self, gaps: Tensor, unknowns: Tensor) -> float:
        """How well the best of these patterns matches what a sharp face leaves unexplained."""
        face, noise = self.parts(torch.ones(1), unknowns)
        maps = torch.zeros(2, *self.used.shape)
        maps[:, self.used] = face / (face + noise)
        maps[0, self.used] *= _surprise(self.power, face + noise)[0]
        match, weight = gaps[0] @ maps[0].flatten(), gaps[1] @ maps[1].flatten().square()
        return float((match / weight.sqrt().clamp_min(1e-6)).max())

    def fitted(self, gains: Tensor, start: Tensor, steps: int = 6) -> Tensor:
        """The likeliest unknowns for each of the (K, F) gains, by Fisher's scoring."""
        unknowns = start.expand(len(gains), -1)
        for _ in range(steps):
            face, noise = self.parts(gains, unknowns)
            expected = face + noise
            shares = torch.stack([face, noise], 1) / expected[:, None]
            slopes = shares[:, [0] * 7 + [1] * 2] * self.terms
            misfit = _surprise(self.power, expected)[..., None]
            pull = (slopes @ misfit)[..., 0] - (unknowns - _USUAL) / _SPREAD**2
            step = torch.linalg.solve(slopes @ slopes.mT + torch.diag(_SPREAD**-2 + 1), pull)
            unknowns = unknowns + step / (step.abs().amax(1, True) / 1.5).clamp_min(1)
        return unknowns


def find_smear(face: Tensor) -> _Found | None:
    """In a square sRGB picture of a face, in its pixels; None if no smear is plain."""
    smear, gain = likeliest_smear(face)
    return smear if smear and gain > _SURE else None


def likeliest_smear(face: Tensor) -> tuple[_Found | None, float]:
    """And by how much its log likelihood passes that of no smear."""
    side = face.shape[-1]
    if side < _FEWEST_PIXELS or (seen := _spectrum(face)) is None:
        return None, 0.0
    radius, sharp = torch.hypot(*_grid())[seen.used], torch.ones(1, len(seen.power))
    start = _USUAL.clone()[None]
    start[0, 0] = (seen.power / (_USUAL[1:-2] @ seen.terms[1:-2]).exp())[radius < 5].mean().log()
    start[0, -2] = seen.power[radius > 0.8 * radius.max()].median().log()
    known = seen.fitted(sharp, start, 8)
    smears, gains, gaps = _bank()
    if seen.hint(gaps, known) < _HINT:
        return None, 0.0
    plain = seen.cost(sharp, known)[0]
    gains = gains[:, seen.used]
    costs, lines = seen.cost(gains, start), len(_LENGTHS) * len(_ANGLES)
    tried = torch.cat(
        [
            costs[:lines].view(len(_LENGTHS), -1).argmin(1) + torch.arange(0, lines, len(_ANGLES)),
            torch.arange(lines, len(smears), 2),
        ]
    )
    unknowns = seen.fitted(gains[tried], start)
    # With the unknowns of the best, the others can be told apart better.
    known = unknowns[seen.cost(gains[tried], unknowns).argmin(), None]
    tried = seen.cost(gains, known).topk(6, largest=False)[1]
    unknowns = seen.fitted(gains[tried], known, 3)
    best = int(seen.cost(gains[tried], unknowns).argmin())
    smear, known = smears[int(tried[best])], unknowns[best, None]
    for step in (1, 0.5, 0.25):
        near = _around(smear, step)
        gains = _gains(near)[:, seen.used]
        best = int(seen.cost(gains, known).argmin())
        smear, known = near[best], seen.fitted(gains[best, None], known, 2)
    gain = float(plain - seen.cost(gains[best, None], known)[0])
    if isinstance(smear, Motion):
        return Motion(round(smear.length * side, 2), round(smear.angle % 180, 1)), gain
    return Defocus(round(smear.radius * side, 2)), gain


def _surprise(power: Tensor, expected: Tensor) -> Tensor:
    """The slope of the log likelihood against the log of what is expected."""
    return (_TAIL + 1) / (1 + _TAIL * expected / power) - 1


def _spectrum(face: Tensor) -> _Spectrum | None:
    side = min(face.shape[-1], _MOST_PIXELS)
    light = resize(to_linear(to_grey(face)), (side, side))[0]
    # A taper would leak the strong low frequencies into the gaps, so it acts on the slopes.
    slopes = torch.stack([light.diff(dim=d, append=light.narrow(d, side - 1, 1)) for d in (0, 1)])
    # Nor may one bright edge outweigh the whole face.
    energy = blur(slopes.square().sum(0, True), side / 10)
    slopes = slopes / (energy + 0.3 * energy.median() + 1e-12) ** 0.5
    power = squared(torch.fft.fft2(slopes * taper((side, side)))).sum(0)
    down, across = _grid()
    radius = torch.hypot(down, across)
    used = (radius >= 2) & (radius <= min(_HIGHEST, side / 2)) & ((across > 0) | (down > 0))
    down, across, radius = down[used], across[used], radius[used]
    power = power[down.long(), across.long()]
    power = power / ((math.pi * down / side).sin() ** 2 + (math.pi * across / side).sin() ** 2)
    if not power.median() > 1e-10:
        return None
    outer, one = (radius / radius.max()).square(), torch.ones_like(radius)
    turns = [wave(n * torch.atan2(down, across)) for n in (2, 4) for wave in (torch.cos, torch.sin)]
    turns[0] = -turns[0]
    terms = torch.stack([one, -(radius / 8).log(), -4 * outer, *turns, one, -4 * outer])
    return _Spectrum(used, power / power.median(), terms)


@cache
def _grid(margin: int = 0) -> tuple[Tensor, ...]:
    reach = _HIGHEST + margin
    axes = torch.arange(-reach, reach + 1.0), torch.arange(-margin, reach + 1.0)
    return torch.meshgrid(*axes, indexing="ij")


@cache
def _bank() -> tuple[list[_Found], Tensor, Tensor]:
    """Kernels, their gains, and their gaps: what a smooth spectrum cannot mimic, and its square."""
    smears: list[_Found] = [Motion(length, angle) for length in _LENGTHS for angle in _ANGLES]
    smears += map(Defocus, _RADII)
    gains = _gains(smears)
    levels = (gains + 0.005).log()
    gaps = (levels - torch.cat([blur(part, 3) for part in levels.split(4)])).flatten(1)
    return smears, gains, torch.stack([gaps, gaps.square()])


def _around(smear: _Found, step: float) -> list[_Found]:
    if isinstance(smear, Defocus):
        return [Defocus(smear.radius * 1.04 ** (step * n)) for n in range(-2, 3)]
    steps = [(longer * step, turn * step) for longer in (-1, 0, 1) for turn in (-1, 0, 1)]
    return [Motion(smear.length * 1.07**longer, smear.angle + 3 * turn) for longer, turn in steps]


def _gains(smears: list[_Found]) -> Tensor:
    """|H|², as the taper lets it be seen."""
    down, across = _grid(margin=1)

    def transfer(smear: _Found) -> Tensor:
        if isinstance(smear, Motion):
            angle = math.radians(smear.angle)
            return (smear.length * (across * math.cos(angle) - down * math.sin(angle))).sinc()
        reach = (2 * math.pi * smear.radius * torch.hypot(down, across)).clamp_min(1e-3)
        bessel: Tensor = torch.special.bessel_j1(reach)
        return 2 * bessel / reach

    gains = torch.stack([*map(transfer, smears)]).square()[:, None]
    return F.conv2d(gains, (_LEAKAGE[:, None] * _LEAKAGE)[None, None])[:, 0]
