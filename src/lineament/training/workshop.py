"""A training folder: it sets up each recipe, and holds the checkpoints and weights."""

from collections.abc import Iterator
from pathlib import Path

import torch

from lineament.calibration.folder import copy_camera
from lineament.cameras.lensless import LenslessCamera
from lineament.cameras.loading import load_camera
from lineament.devices import choose_device
from lineament.faces.finder import FaceFinder
from lineament.faces.yunet import YuNet
from lineament.networks.encoder import Encoder
from lineament.networks.refiner import Refiner
from lineament.networks.store import Networks, load_generator
from lineament.networks.weight_files import load_weights, save_weights
from lineament.sparse.dictionary import CoupledDictionary
from lineament.training.anchor import AnchorRecipe, draw_examples
from lineament.training.camera import CameraRecipe, real_pairs, simulated_pairs
from lineament.training.dictionary import train_dictionary
from lineament.training.encoder import EncoderRecipe
from lineament.training.enhancer import EnhancerRecipe
from lineament.training.faces import FaceSet, Track, load_faces, pack_faces, quietly
from lineament.training.landmarks import LandmarkRecipe
from lineament.training.loop import Plan, Recipe, Report, train
from lineament.training.refiner import RefinerRecipe
from lineament.training.samples import Samples, draw_samples
from lineament.training.tuning import TuningRecipe


class Workshop:
    def __init__(
        self,
        folder: Path,
        device: str = "auto",
        seed: int = 0,
        track: Track = quietly,
        generator: Path | None = None,
    ) -> None:
        self.folder, self._track, self._generator = folder, track, generator
        own = folder if any(folder.glob("*.safetensors")) else None
        self._networks = Networks(choose_device(device), own, generator)
        torch.manual_seed(seed)

    def refiner(self, faces: Path) -> Recipe:
        return RefinerRecipe(load_faces(faces, self._track))

    def anchor(self, faces: Path, count: int) -> Recipe:
        real = load_faces(faces, self._track)
        return AnchorRecipe(draw_examples(real, self._networks, count, self._track))

    def landmarks(self, faces: Path) -> Recipe:
        return LandmarkRecipe(self._labelled(faces))

    def enhancer(self, faces: Path, camera: LenslessCamera) -> Recipe:
        return EnhancerRecipe(load_faces(faces, self._track), camera)

    def encoder(self, samples: int) -> Recipe:
        return EncoderRecipe(self._networks.generator, self._samples(samples))

    def tuning(self, faces: Path, samples: int) -> Recipe:
        networks = self._networks
        start = load_weights(Encoder, networks.path("encoder"))
        real = load_faces(faces, self._track)
        return TuningRecipe(
            start, networks.generator, networks.refiner, real, self._samples(samples)
        )

    def camera(
        self, file: Path, faces: Path, captures: Path | None, truths: Path | None, count: int
    ) -> Recipe:
        """Also writes a camera file into this folder, which names the tuned refiner."""
        camera, general = load_camera(file), load_faces(faces, self._track)
        with torch.no_grad():
            if captures and truths:
                pairs = real_pairs(
                    camera, captures, truths, FaceFinder(self._networks), self._track
                )
            else:
                pairs = simulated_pairs(camera, general, count, self._track)
        start = load_weights(Refiner, self._networks.path("refiner"))
        recipe = CameraRecipe(start, general, pairs)
        if not self.weights_path(recipe).exists():
            save_weights(start, self.weights_path(recipe))
        copy_camera(file, self.folder, self.weights_path(recipe).name)
        return recipe

    def dictionary(
        self, faces: Path, empty: CoupledDictionary, patches: int, epochs: int, seed: int
    ) -> Path:
        train_dictionary(empty, load_faces(faces, self._track), patches, epochs, seed, self._track)
        path = self.folder / "dictionary.safetensors"
        save_weights(empty, path, notes={"patches": str(patches), "epochs": str(epochs)})
        return path

    def pack(self, faces: Path, megabytes: float) -> int:
        save_weights(load_generator(self._generator), self.folder / "generator.safetensors")
        return pack_faces(self._labelled(faces), self.folder / "faces.zip", megabytes, self._track)

    def weights_path(self, recipe: Recipe) -> Path:
        return self.folder / f"{recipe.trains}.safetensors"

    def run(self, recipe: Recipe, plan: Plan) -> Iterator[Report]:
        """Train, and write the weights beside each checkpoint."""
        for report in train(recipe, plan, self.folder / f"{recipe.name}.pt", self._networks.device):
            if report.validation:
                notes = {"recipe": recipe.name, "steps": str(report.step), "batch": str(plan.batch)}
                save_weights(recipe.network, self.weights_path(recipe), notes=notes)
            yield report

    def _labelled(self, source: Path) -> FaceSet:
        faces = load_faces(source, self._track)
        if faces.points is None:
            faces = faces.labelled(YuNet(self._networks.detector_file), self._track)
        return faces

    def _samples(self, count: int) -> Samples:
        store = self.folder / "samples.safetensors"
        return draw_samples(self._networks.generator, count, store, self._track)
