"""Mask patterns, as (1, size, size) transmissions from 0 to 1."""

import math

import numpy as np
import torch
from torch import Tensor

from lineament.options import Mask
from lineament.pixels import Size, blur, from_array


def random_mask(size: int, seed: int = 0) -> Tensor:
    """Half the cells open. Size 256 with seed 0 is the benchmark's mask."""
    cells = np.random.default_rng(seed).permutation(np.arange(size * size) % 2)
    return torch.from_numpy(cells).reshape(1, size, size).float()


def mura_mask(size: int) -> Tensor:
    """Gottesman and Fenimore's modified uniformly redundant array, of the largest prime size."""
    prime = next(n for n in range(size, 2, -1) if all(n % d for d in range(2, math.isqrt(n) + 1)))
    signs = -torch.ones(prime)
    signs[torch.arange(1, prime) ** 2 % prime] = 1
    cells = (signs[:, None] * signs > 0).float()
    cells[:, 0], cells[0] = 1, 0
    return cells[None]


def mls_mask(size: int) -> Tensor:
    """The product of two maximum length sequences, as in FlatCam; the longest that fit."""
    from scipy.signal import max_len_seq  # Slow to import.

    signs = torch.from_numpy(max_len_seq((size + 1).bit_length() - 1)[0]).float() * 2 - 1
    return (signs[:, None] * signs > 0).float()[None]


def make_mask(kind: Mask, size: int, feature: float, seed: int = 0) -> Tensor:
    """At most `size` cells wide; curved patterns have their finest parts about `feature` wide."""
    return {
        "random": lambda: random_mask(size, seed),
        "mura": lambda: mura_mask(size),
        "mls": lambda: mls_mask(size),
        "zone": lambda: zone_mask(size, size / feature / 8),
        "radial": lambda: radial_mask(size, round(size / feature), seed),
        "contour": lambda: (contour_mask(size, 8 * feature, seed, feature) > 0.5).float(),
    }[kind]()


def radial_mask(size: int, sectors: int, seed: int = 0) -> Tensor:
    """Wedges from the centre, each open or closed at random."""
    is_open = torch.from_numpy(np.random.default_rng(seed).random(sectors) < 0.4)
    is_open[0] = True
    turn = _plane(size).angle() / (2 * math.pi) + 0.5
    return is_open[(turn * sectors).long() % sectors].float()


def zone_mask(size: int, zones: float) -> Tensor:
    """A Fresnel zone aperture with this many open rings."""
    radius = _plane(size).abs()
    return ((torch.cos(2 * math.pi * zones * radius**2) > 0) & (radius <= 1)).float()


def contour_mask(size: int, feature: float, seed: int = 0, width: float = 1) -> Tensor:
    """Thin curves about `feature` pixels apart, like a diffuser's caustics."""
    field = blur(from_array(np.random.default_rng(seed).standard_normal((size, size))), feature / 4)
    slope = torch.hypot(*torch.gradient(field, dim=(1, 2)))
    return (1 - field.abs() / (width * slope).clamp_min(1e-9)).clamp_min(0)


def diffuser_psf(size: Size, cell: float = 15, seed: int = 0) -> Tensor:
    """A diffuser's caustics: a net of thin, uneven lines, over three quarters of each side."""
    rng, lit = np.random.default_rng(seed), np.array(size) * 3 // 4
    centres = torch.from_numpy(rng.uniform(0, lit, (round(lit.prod() / cell**2), 2))).float()
    places = torch.cartesian_prod(*(torch.arange(float(length)) for length in lit))
    nearest, second = torch.cdist(places, centres).topk(2, largest=False).values.T
    brightness = torch.from_numpy(rng.exponential(size=len(places))).float().clamp_max(4)
    net = ((1 - (second - nearest) / 0.8).clamp_min(0) * brightness).view(1, *lit)
    top, left = (size - lit) // 2
    psf = torch.zeros(1, *size)
    psf[:, top : top + lit[0], left : left + lit[1]] = net / net.max()
    return psf


def _plane(size: int) -> Tensor:
    """x + iy of each cell, from −1 to 1."""
    axis = torch.linspace(-1, 1, size)
    return (axis[None] + 1j * axis[:, None])[None]
