"""A training folder: it sets up each recipe, and holds the checkpoints and weights."""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path

import torch

from lineament.calibration.folder import copy_camera
from lineament.cameras.lensless import LenslessCamera
from lineament.cameras.loading import load_camera
from lineament.devices import choose_device
from lineament.errors import InputError, SettingsError
from lineament.faces.finder import FaceFinder
from lineament.networks.downloads import file_hash
from lineament.networks.encoder import Encoder
from lineament.networks.enhancer import mask_name
from lineament.networks.refiner import Refiner
from lineament.networks.store import Networks, load_generator
from lineament.networks.weight_files import (
    SHIPPED,
    load_state,
    load_weights,
    read_notes,
    save_weights,
)
from lineament.sparse.dictionary import CoupledDictionary
from lineament.training.anchor import AnchorRecipe, draw_examples
from lineament.training.camera import CameraRecipe, real_pairs, simulated_pairs
from lineament.training.checkpoints import Sources, first_difference, read_checkpoint
from lineament.training.dictionary import train_dictionary
from lineament.training.encoder import EncoderRecipe
from lineament.training.enhancer import EnhancerRecipe
from lineament.training.faces import FaceSet, Track, is_pack, load_faces, pack_faces, quietly
from lineament.training.landmarks import LandmarkRecipe
from lineament.training.loop import Plan, Recipe, Report, train
from lineament.training.refiner import RefinerRecipe
from lineament.training.samples import Samples, draw_samples
from lineament.training.tuning import TuningRecipe


class TrainingFolder:
    """For one recipe at a time. Each method that gives one first checks that nothing is lost."""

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
        self._sources: Sources = {}
        self.weights = folder
        """The file that the recipe writes."""
        torch.manual_seed(seed)

    def refiner(self, faces: Path, samples: int = 0, only_resolution: bool = False) -> Recipe:
        real = self._faces(faces)
        self._claim("refiner")
        recipe = RefinerRecipe(real, self._samples(samples) if samples else None)
        for name, part in recipe.network.named_parameters():
            part.requires_grad_(not only_resolution or name.startswith("resolution_head"))
        return recipe

    def anchor(self, faces: Path, count: int) -> Recipe:
        real = self._faces(faces)
        self._claim("anchor")
        return AnchorRecipe(draw_examples(real, self._networks, count, self._track))

    def landmarks(self, faces: Path) -> Recipe:
        real = self._faces(faces)
        self._claim("landmarks")
        return LandmarkRecipe(self._labelled(real))

    def enhancer(self, faces: Path, camera: LenslessCamera) -> Recipe:
        real, self._sources["another mask"] = self._faces(faces), mask_name(camera.convolution)
        self._claim("enhancer")
        return EnhancerRecipe(real, camera)

    def encoder(self, samples: int) -> Recipe:
        self._claim("encoder")
        return EncoderRecipe(self._networks.generator, self._samples(samples))

    def tuning(self, faces: Path, samples: int) -> Recipe:
        """It goes on from the folder's encoder, of which a copy is kept."""
        networks, real = self._networks, self._faces(faces)
        start, untuned = networks.path("encoder"), self.folder / "encoder-untuned.safetensors"
        encoder = load_weights(Encoder, start)
        if start.parent == self.folder and not untuned.exists():
            shutil.copyfile(start, untuned)
        is_kept = untuned.exists() and file_hash(untuned) == file_hash(start)
        self._claim("tuning", "encoder", is_kept)
        return TuningRecipe(
            encoder, networks.generator, networks.refiner, real, self._samples(samples)
        )

    def camera(
        self, file: Path, faces: Path, captures: Path | None, truths: Path | None, count: int
    ) -> Recipe:
        """Also writes a camera file into this folder, which names the tuned refiner."""
        camera, general = load_camera(file), self._faces(faces)
        usual, beside = (self.folder / f"{x}.safetensors" for x in ("refiner", "camera-refiner"))
        is_taken = usual.exists() and read_notes(usual).get("recipe") != "camera"
        self._claim("camera", (beside if is_taken or beside.exists() else usual).stem)
        with torch.no_grad():
            if captures and truths:
                finder = FaceFinder(self._networks)
                pairs = real_pairs(camera, captures, truths, finder, self._track)
            else:
                pairs = simulated_pairs(camera, general, count, self._track)
        start = load_weights(Refiner, self._networks.path("refiner"))
        copy_camera(file, self.folder, self.weights.name)
        if not self.weights.exists():  # The camera file works from the start.
            save_weights(start, self.weights, notes={"recipe": "camera", "steps": "0"})
        return CameraRecipe(start, general, pairs)

    def dictionary(
        self, faces: Path, empty: CoupledDictionary, patches: int, epochs: int, seed: int
    ) -> Path:
        """It keeps no checkpoint, so only a dictionary from the same faces is replaced."""
        real, path = self._faces(faces), self.folder / "dictionary.safetensors"
        earlier = read_notes(path).get("sources")
        if path.exists() and (not earlier or first_difference(json.loads(earlier), self._sources)):
            raise _in_the_way(path, "is not known to come from these faces")
        train_dictionary(empty, real, patches, epochs, seed, self._track)
        notes = {"patches": patches, "epochs": epochs, "sources": self._sources}
        save_weights(empty, path, notes={key: json.dumps(value) for key, value in notes.items()})
        return path

    def pack(self, faces: Path, megabytes: float) -> int:
        archive, generator = self.folder / "faces.zip", self.folder / "generator.safetensors"
        if archive.exists() and (not is_pack(archive) or archive.samefile(faces)):
            raise _in_the_way(archive, "is the faces to pack, or no pack of Lineament's")
        if generator.exists() and read_notes(generator).get("network") != "Generator":
            raise _in_the_way(generator, "is no generator of Lineament's")
        save_weights(load_generator(self._generator), generator)
        return pack_faces(self._labelled(self._faces(faces)), archive, megabytes, self._track)

    def start_from(self, recipe: Recipe, source: str) -> None:
        """Weights in place of random ones: `shipped`, or a file or folder of them.

        A checkpoint in this folder still comes first.
        """
        path = SHIPPED if source == "shipped" else Path(source)
        path = path / f"{recipe.trains}.safetensors" if path.is_dir() else path
        load_state(recipe.network, load_weights(type(recipe.network), path).state_dict())

    def run(self, recipe: Recipe, plan: Plan) -> Iterator[Report]:
        """Train, and write the weights beside each checkpoint."""
        checkpoint, device = self.folder / f"{recipe.name}.pt", self._networks.device
        for report in train(recipe, plan, checkpoint, device, self._sources):
            if report.validation:
                notes = {"recipe": recipe.name, "steps": str(report.step), "batch": str(plan.batch)}
                save_weights(recipe.network, self.weights, notes=notes)
            yield report

    def _claim(self, recipe: str, trains: str | None = None, is_kept: bool = False) -> None:
        """Only the run that wrote a weights file, going on from its checkpoint, may replace it."""
        checkpoint = self.folder / f"{recipe}.pt"
        self.weights = self.folder / f"{trains or recipe}.safetensors"
        earlier = read_checkpoint(checkpoint).get("sources", {}) if checkpoint.exists() else {}
        if word := first_difference(earlier, self._sources):
            way_on = f", and to go on from its weights add --start {self.folder}" * (not trains)
            raise SettingsError(f"{checkpoint} is from a run on {word}; choose another -o{way_on}")
        notes = read_notes(self.weights)
        is_own = notes.get("recipe") == recipe and (checkpoint.exists() or notes["steps"] == "0")
        if self.weights.exists() and not (is_own or is_kept):
            raise _in_the_way(self.weights, f"is not from this run of {recipe}")

    def _faces(self, source: Path) -> FaceSet:
        faces = load_faces(source, self._track)
        self._sources["other faces"] = faces.fingerprint()
        return faces

    def _labelled(self, faces: FaceSet) -> FaceSet:
        is_labelled = faces.points is not None
        return faces if is_labelled else faces.labelled(self._networks.detector, self._track)

    def _samples(self, count: int) -> Samples:
        store = self.folder / "samples.npy"
        return draw_samples(self._networks.generator, count, store, self._track)


def _in_the_way(path: Path, why: str) -> InputError:
    return InputError(f"{path} is in the way, and {why}; choose another -o")
