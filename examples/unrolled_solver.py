"""Train an unrolled solver: four rounds of a small network and the operator's normal equations.

python examples/unrolled_solver.py
"""

import numpy as np
import torch
from scenes import crops, psnr
from torch import nn

from lineament.physics import Convolve, Motion, Sensor
from lineament.solvers import tikhonov

SIZE = 64
OPTICS = Convolve(Motion(length=7, angle=30).kernel(), (SIZE, SIZE), circular=True)
SENSOR = Sensor(read_noise=0.02)


class Unrolled(nn.Module):
    def __init__(self, operator, rounds=4):
        super().__init__()
        self.operator = operator
        self.weights = nn.Parameter(torch.full((rounds,), -2.5))  # Their logarithms.
        self.prior = nn.Sequential(
            nn.Conv2d(1, 16, 5, padding=2), nn.GELU(), nn.Conv2d(16, 1, 3, padding=1)
        )

    def forward(self, capture):
        scene = seen = self.operator.adjoint(capture)
        for weight in self.weights.exp():
            guess = scene + 0.1 * self.prior(4 * scene - 2)
            scene = self.operator.solve_normal(seen + weight * guess, weight)
        return scene


def train(steps=300):
    torch.manual_seed(0)
    solver, rng = Unrolled(OPTICS), np.random.default_rng(0)
    adam = torch.optim.Adam(solver.parameters(), 0.02)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(adam, steps)
    for _ in range(steps):
        scenes = crops(4, SIZE, rng)
        adam.zero_grad()
        (solver(SENSOR.read(OPTICS(scenes), rng)) - scenes).square().mean().backward()
        adam.step()
        schedule.step()
    return solver.requires_grad_(False)


if __name__ == "__main__":
    rng = np.random.default_rng(1)
    scenes = crops(16, SIZE, rng)
    capture = SENSOR.read(OPTICS(scenes), rng)
    best = max(psnr(tikhonov(OPTICS, capture, w) - scenes) for w in np.geomspace(1e-3, 1, 20))
    print(f"Tikhonov at its best: {best:.1f} dB")
    print(f"unrolled: {psnr(train()(capture) - scenes):.1f} dB")
