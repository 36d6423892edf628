"""Undoing a convolution with the solver that is named, or that suits the capture."""

import math
from dataclasses import dataclass, field, replace
from functools import partial

import torch
from torch import Tensor

from lineament.options import Solver
from lineament.physics.convolution import Surrounded, squared, wrap
from lineament.pixels import Size, size_of
from lineament.solvers.binning import Binned
from lineament.solvers.correlation import correlation
from lineament.solvers.nonnegative import fista
from lineament.solvers.passband import Passband
from lineament.solvers.spectrum import Spectra, to_axes
from lineament.solvers.surround import (
    is_lit_from_beyond,
    may_be_in_room,
    negative_share,
    solve_room,
)
from lineament.solvers.variation import admm, face_band_gain
from lineament.solvers.wiener import centred, estimate_noise, wiener

_MODEL_ERROR, _MOST_MODEL_ERROR = 2.0, 30.0
_VARIATION = 0.12
_PLAID = 0.02
"""More negative light than this shows that the linear solution's model is wrong."""
_HIGH_CONTRAST = 30
"""|H|² times the pixels: 1 for a mask of single pixels, and 70 for a diffuser."""
_RUINED = 0.2
"""With more than this in the best linear solution, one that forbids it is the better picture."""


@dataclass(frozen=True, eq=False)
class Light:
    """One run of a solver, in the units of the capture that it was given."""

    values: Tensor
    """The sensor's field is at its corner; any more lies around that field."""
    noise: float
    solver: str
    optics: Surrounded | None = None
    """The convolution on whose grid the values lie."""
    passband: Passband | None = None
    """If it is a Wiener filter's."""
    changes: list[float] = field(default_factory=list)
    """How much each step of ADMM or FISTA changed the scene."""
    shown: Tensor | None = None
    """A picture to show in place of the light."""
    from_beyond: float = 0.0
    """The share of the capture's light that was found to come from beyond the field."""


@dataclass(frozen=True, eq=False)
class Inversion:
    """The last three are as `Settings` and `Setup` have them."""

    binned: Binned
    solver: Solver | None
    steps: int | None
    field: float | None
    room: bool | None

    def solve(self, noisier: float) -> Light:
        """Taking the noise to have this many times its power."""
        spectra = self.binned.spectra.noisier(noisier)
        linear, solver = self._linear(spectra), self.solver
        if solver is None and self.steps is None and not self.binned.optics.circular:
            is_ruined = negative_share(linear.values, self.binned.optics.size) > _RUINED
            solver = "admm" if is_ruined else None
        if solver == "correlation":
            shown = correlation(self.binned.optics, self.binned.capture)
            return replace(linear, solver=solver, passband=None, shown=shown)
        return self._iterated(solver, linear, spectra) if solver in ("admm", "fista") else linear

    def _linear(self, assumed: Spectra) -> Light:
        binned, size = self.binned, self.binned.optics.size
        is_open = self.field is None and self.room is None and may_be_in_room(binned)
        if (self.room and not binned.optics.circular) or (is_open and self._suits_room()):
            return self._in_room(assumed)
        # Where no light does come from beyond, knowing that is worth more than total variation.
        is_final = self.solver in (None, "wiener")
        solve = partial(
            wiener,
            binned.optics,
            binned.capture,
            valid=binned.valid,
            iterations=self.steps if is_final else None,
            field=self.field or (1 if self.room is False else None),
            # FISTA takes thousands of steps to mend a rough start; one who counts them wants speed.
            rough=not is_final and (self.solver != "fista" or self.steps is not None),
        )
        (values, misfit), spectra = solve(assumed), assumed
        # What the PSF cannot explain acts as noise, so it counts as such.
        if misfit > _MODEL_ERROR:
            spectra = spectra.noisier(min(misfit, _MOST_MODEL_ERROR))
            values, _ = solve(spectra)
        if (
            is_open
            and is_final
            and not self.steps
            and (doubt := negative_share(values, size)) > _PLAID
        ):
            other = self._in_room(assumed)
            if negative_share(other.values, size) < doubt / 2:
                return other
        return self._light(values, binned.optics.surrounded, spectra)

    def _suits_room(self) -> bool:
        """Behind a mask of high contrast it is the better and quicker on a dark ground too."""
        optics = self.binned.optics
        contrast = face_band_gain(optics) * math.prod(optics.size)
        is_free = self.solver in (None, "wiener") and self.steps is None
        return (is_free and contrast > _HIGH_CONTRAST) or is_lit_from_beyond(self.binned)

    def _in_room(self, spectra: Spectra) -> Light:
        room = solve_room(self.binned, spectra)
        return replace(self._light(room.light, room.optics, spectra), from_beyond=room.from_beyond)

    def _light(self, values: Tensor, optics: Surrounded, spectra: Spectra) -> Light:
        noise = estimate_noise(self.binned.seen, spectra)
        return Light(values, noise, "wiener", optics, Passband(values, optics, spectra))

    def _iterated(self, solver: Solver, start: Light, spectra: Spectra) -> Light:
        optics, support, changes = start.optics, None, list[float]()
        assert optics
        if (
            size_of(start.values) != optics.grid
        ):  # Light stays where the linear solution allowed it.
            support = torch.zeros(1, *optics.grid)
            support[:, *centred(optics.size, self.field or 1)] = 1
        iterate = (
            partial(admm, weight=_variation_weight(start.values, spectra, optics.size))
            if solver == "admm"
            # One ridge for all channels, and no larger than the step allows.
            else partial(fista, weight=spectra.ridge(optics.grid)[0].clamp_max(0.5))
        )
        values = iterate(
            optics,
            self.binned.capture,
            steps=self.steps,
            start=wrap(start.values, optics.grid),
            valid=self.binned.valid,
            support=support,
            changes=changes,
        )
        return replace(start, values=values, solver=solver, passband=None, changes=changes)


def _variation_weight(linear: Tensor, spectra: Spectra, size: Size) -> float:
    """That of a Laplace prior with the linear estimate's own mean gradient, against the noise."""
    lit = linear[:, : size[0], : size[1]].clamp_min(0)
    slope = (lit.diff(dim=2).abs() * lit[..., 1:]).sum() / lit.sum().clamp_min(1e-20)
    return _VARIATION * float(spectra.noise(size).mean()) / max(float(slope), 1e-12)


def residual(binned: Binned, scene: Tensor, light: Light, floor: float) -> float:
    """As `Solution.residual`."""
    optics = light.optics or binned.optics.surrounded
    error = optics(wrap(scene, optics.grid)) - binned.capture
    error = to_axes(error if binned.valid is None else error * binned.valid)
    noise = binned.spectra.noise(binned.seen.grid).clamp_min(binned.seen.gain.median() * floor**2)
    # The mean is left out: a mask passes it thousands of times better than anything else.
    spectrum = torch.fft.rfft2(error - error.mean((1, 2), keepdim=True), norm="ortho")
    return float((squared(spectrum) / noise).mean().sqrt())
