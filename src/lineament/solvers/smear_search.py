"""Finding a line, arc or disc of smear in a face, from the gaps that it leaves in the spectrum.

The power at each frequency is taken to be |H|² · face + noise. Both of those are smooth, with a few
unknowns; |H|² has dark stripes or rings. Whittle's likelihood says which kernel, if any, explains
it. Lengths here are shares of the window's side, and frequencies are cycles across it.
"""

import math
from dataclasses import dataclass, replace
from functools import cache
from itertools import product, starmap

import torch
from torch import Tensor

from lineament.physics.convolution import squared
from lineament.physics.smears import Defocus, Motion
from lineament.pixels import blur, resize, to_grey, to_linear
from lineament.solvers.deblurring import deblur
from lineament.solvers.periodogram import taper

type _Found = Motion | Defocus
_HIGHEST, _MOST_PIXELS, _FEWEST_PIXELS = 36, 128, 34
_LENGTHS = (0.04 * 1.13 ** torch.arange(15)).tolist()
_ANGLES = range(0, 180, 6)
_ARC_LENGTHS, _ARC_ANGLES, _BENDS = _LENGTHS[5:], range(0, 180, 9), (50, 100, 150)
_RADII = (0.018 * 1.05 ** torch.arange(28)).tolist()
_PATH_POINTS, _AT_ONCE = 32, 48
_LEAKAGE = 0.18
"""The share of each frequency's power that the taper moves to its neighbours."""
_USUAL = torch.tensor([0.0, 3.2, 0.3, 0.2, 0.0, 0.0, 0.0, 0.0, 0.0])
_SPREAD = torch.tensor([10.0, 0.25, 0.5, 0.15, 0.15, 0.15, 0.15, 10.0, 0.3])
"""Of the unknowns: the face's log power, its slope, the lens's softness, and four terms for how it
changes with direction; the noise's log power, and its fall."""
_TAIL = 3
"""A straight edge puts far more power on one line than chance would, so outliers count for less."""
_SURE = 50.0
"""The least gain in log likelihood over no smear."""
_ARC_DOUBT = 25.0
"""By so much must an arc beat a line, since it also mimics the noise in a line's gaps."""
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
    if isinstance(smear, Motion) and smear.bend and gain > _SURE:
        # An arc has the same power whichever way it bends, but the wrong way leaves ghosts.
        arcs, grey = (smear, replace(smear, bend=-smear.bend)), to_grey(face)
        return min(arcs, key=lambda arc: _clutter(deblur(grey, arc.kernel())[0]))
    return smear if gain > _SURE else None


def _clutter(grey: Tensor) -> float:
    grey = blur(grey, grey.shape[-1] / 90)[0]
    slopes = grey.diff(dim=0)[:, 1:].square() + grey.diff(dim=1)[1:].square()
    return float((slopes + 1e-5).pow(0.25).mean())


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
    costs, best_of = seen.cost(gains, start).tolist(), dict[object, int]()
    for index in sorted(range(len(smears)), key=costs.__getitem__):  # The best angle of each shape.
        one = smears[index]
        shape = (one.length, one.bend > 0) if isinstance(one, Motion) else index // 2
        best_of.setdefault(shape, index)
    tried = torch.tensor([*best_of.values()])
    unknowns = seen.fitted(gains[tried], start)
    # With the unknowns of the best, the others can be told apart better.
    known = unknowns[seen.cost(gains[tried], unknowns).argmin(), None]
    every, answers = seen.cost(gains, known), []
    is_arc = torch.tensor([bool(getattr(one, "bend", 0)) for one in smears])
    for kind, doubt in ((~is_arc, 0), (is_arc, _ARC_DOUBT)):
        tried = every.where(kind, math.inf).topk(6, largest=False)[1]
        unknowns = seen.fitted(gains[tried], known, 3)
        best = int(seen.cost(gains[tried], unknowns).argmin())
        smear, cost = _polished(seen, smears[int(tried[best])], unknowns[best, None])
        answers.append((cost + doubt, smear, float(plain) - cost))
    _, smear, gain = min(answers, key=lambda answer: answer[0])
    if isinstance(smear, Motion):
        length, angle = round(smear.length * side, 2), round(smear.angle % 180, 1)
        return Motion(length, angle, round(smear.bend)), gain
    return Defocus(round(smear.radius * side, 2)), gain


def _polished(seen: _Spectrum, smear: _Found, known: Tensor) -> tuple[_Found, float]:
    """The likeliest near this one, and its cost."""
    for step in (1, 0.5, 0.25):
        near = _around(smear, step)
        gains = _gains(near)[:, seen.used]
        best = int(seen.cost(gains, known).argmin())
        smear, known = near[best], seen.fitted(gains[best, None], known, 2)
    return smear, float(seen.cost(gains[best, None], known)[0])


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
    smears += starmap(Motion, product(_ARC_LENGTHS, _ARC_ANGLES, _BENDS))
    smears += map(Defocus, _RADII)
    rows, columns = (_smoothing(length) for length in _grid()[0].shape)
    gains = torch.empty(len(smears), len(rows), len(columns))
    gaps = torch.empty(2, *gains.shape)
    for start in range(0, len(smears), _AT_ONCE):
        part = slice(start, start + _AT_ONCE)
        gains[part] = _gains(smears[part])
        levels = (gains[part] + 0.005).log()
        gaps[0, part] = levels - rows @ levels @ columns.T
    torch.square(gaps[0], out=gaps[1])
    return smears, gains, gaps.flatten(2)


def _smoothing(length: int) -> Tensor:
    axis = torch.arange(length)
    return (-((axis - axis[:, None]) / 3).square() / 2).softmax(1)


def _around(smear: _Found, step: float) -> list[_Found]:
    if isinstance(smear, Defocus):
        return [Defocus(smear.radius * 1.04 ** (step * n)) for n in range(-2, 3)]
    steps = [(longer * step, turn * step) for longer in (-1, 0, 1) for turn in (-1, 0, 1)]
    near: list[_Found] = [
        replace(smear, length=smear.length * 1.07**longer, angle=smear.angle + 3 * turn)
        for longer, turn in steps
    ]
    return near + [replace(smear, bend=smear.bend + n * step) for n in (-25, 25) if smear.bend]


def _gains(smears: list[_Found]) -> Tensor:
    """|H|², as the taper lets it be seen. Motions come first."""
    down, across = _grid(margin=1)
    radii = torch.tensor([smear.radius for smear in smears if isinstance(smear, Defocus)])
    reach = (math.tau * radii[:, None, None] * torch.hypot(down, across)).clamp_min(1e-3)
    gains: Tensor = (2 * torch.special.bessel_j1(reach) / reach).square()
    if paths := [smear.path(_PATH_POINTS) for smear in smears if isinstance(smear, Motion)]:
        rows, columns = (math.tau * torch.stack(paths))[:, :, None].unbind(1)
        a, b = down[:, :1] * rows, (across[:1].T * columns).mT
        first = torch.cat([a.cos(), a.sin()], 2) / _PATH_POINTS
        real, imaginary = (
            first @ torch.cat(x, 1) for x in ((b.cos(), -b.sin()), (b.sin(), b.cos()))
        )
        gains = torch.cat([real.square() + imaginary.square(), gains])
    for dim in (1, 2):
        length = gains.shape[dim] - 2
        gains = gains.narrow(dim, 1, length).lerp(
            (gains.narrow(dim, 0, length) + gains.narrow(dim, 2, length)) / 2, _LEAKAGE
        )
    return gains
