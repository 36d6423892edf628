"""The lasso's inner loops, compiled by Numba: coordinate descent on a growing set of atoms."""

import numba
import numpy as np
from numpy.typing import NDArray

Values = NDArray[np.float32]
_MOST_ROUNDS, _MOST_SWEEPS = 2000, 30
_ADMITTED = 0.7
"""An atom joins when it fits the residual at least this well, against the best one."""
_LANES = 16


@numba.njit(cache=True, fastmath=True, nogil=True, error_model="numpy")
def descend(
    gram: Values, matches: Values, energies: Values, weight: np.float32, gap: float
) -> Values:
    """For atoms' inner products (K, K), theirs with the signals (N, K), and each |x|².

    A signal is done when a round lowers its cost by less than `gap` of it.
    """
    count = len(gram)
    codes = np.zeros_like(matches)
    slope, held = np.empty(count, np.float32), np.empty(count, np.uint32)
    own, values = np.zeros(count + _LANES, np.float32), np.empty(count, np.float32)
    store, inverse = (
        np.zeros(count * (count + _LANES), np.float32),
        (1 / (np.diag(gram) + 1e-12)).astype(np.float32),
    )
    bits = slope.view(np.int32)
    for row in range(len(matches)):
        code, cost, size = codes[row], energies[row] / 2, 0
        slope[:] = matches[row]
        for _ in range(_MOST_ROUNDS):
            largest = np.int32(0)  # As integers the magnitudes keep their order, and vectorise.
            for k in range(count):
                largest = max(largest, np.int32(bits[k] & 0x7FFFFFFF))
            best = np.int32(largest).view(np.float32)
            bar = np.float32(max(weight, weight + _ADMITTED * (best - weight)))
            for k in range(count):
                if abs(slope[k]) > bar and code[k] == 0:
                    held[size] = k
                    size += 1
            width = -(-size // _LANES) * _LANES
            for i in range(size):
                own[i], values[i], line = slope[held[i]], code[held[i]], gram[held[i]]
                part = store[i * width : (i + 1) * width]
                for j in range(size):
                    part[j] = line[held[j]]
            gained = np.float32(0)
            for _ in range(_MOST_SWEEPS):
                step = np.float32(0)
                for i in range(size):
                    old, scale = values[i], inverse[held[i]]
                    free = old + own[i] * scale
                    new = free - min(max(free, -weight * scale), weight * scale)
                    change = new - old
                    if change != 0:
                        values[i] = new
                        step += change * change * store[i * width + i]
                        part = store[i * width : (i + 1) * width]
                        for j in range(width):
                            own[j] -= change * part[j]
                gained += step / 2
                if step < 0.1 * gained or step < gap * cost * 0.1:
                    break
            kept = 0
            for i in range(size):
                k = held[i]
                change, code[k], line = values[i] - code[k], values[i], gram[k]
                if change != 0:
                    for j in range(count):
                        slope[j] -= change * line[j]
                if values[i] != 0:
                    held[kept] = k
                    kept += 1
            size, cost = kept, energies[row] / 2
            for i in range(size):
                k = held[i]
                cost += weight * abs(code[k]) - code[k] * (matches[row, k] + slope[k]) / 2
            if gained <= gap * cost:
                break
    return codes
