"""The recipe for the coded aperture paper's U-Net: mean squared error and Adam (its Eq. 4)."""

from dataclasses import replace

import cv2
import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from lineament.cameras.lensless import LenslessCamera
from lineament.faces.alignment import Square, inverse
from lineament.networks.enhancer import Enhancer, mask_name
from lineament.pixels import resize, warp
from lineament.solvers.correlation import Reduced, correlate
from lineament.training.faces import FaceSet
from lineament.training.loop import held_out_batch
from lineament.training.variation import Rng


class EnhancerRecipe:
    name = trains = "enhancer"
    rate = 1e-3
    muon = False

    def __init__(self, faces: FaceSet, camera: LenslessCamera) -> None:
        self.faces, self.camera, self.reduced = faces, camera, Reduced.of(camera.convolution)
        electrons = camera.sensor.electrons and camera.sensor.electrons * self.reduced.binning**2
        self.sensor = replace(camera.sensor, electrons=electrons)
        probes = [self.sample(np.random.default_rng(seed)) for seed in range(16)]
        variation, _, light = (torch.stack(parts) for parts in zip(*probes, strict=True))
        contrast = float((variation * light).sum() / variation.square().sum())
        self.network: nn.Module = Enhancer(mask_name(camera.convolution), float(f"{contrast:.3g}"))

    def sample(self, rng: Rng, held_out: bool = False) -> tuple[Tensor, ...]:
        optics, face = self.reduced.optics, self.faces.draw(rng, held_out)[0]
        square = Square(Square.whole(optics.size).centre, min(optics.size))
        if not optics.circular:  # Before a real camera a face is seldom centred, or so large.
            square = square.moved(complex(*rng.normal(0, 0.05, 2)), rng.uniform(0.4, 1))
        side = round(square.side)
        placing = inverse(square.matrix(side))
        scene = warp(resize(face, (side, side)), placing, optics.size, cv2.BORDER_CONSTANT)
        light = self.camera.light(scene) * self.camera.setup.shading_at(optics.size)
        return *correlate(optics, self.sensor.read(optics(light), rng)), light

    def loss(self, *batch: Tensor) -> Tensor:
        variation, mean, light = batch
        return 100 * F.mse_loss(self.network(variation, mean), light)

    def validate(self) -> dict[str, float]:
        return {"psnr": float(20 - 10 * self.loss(*held_out_batch(self, 32)).log10())}
