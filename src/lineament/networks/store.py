"""The set of networks that one restorer keeps loaded."""

import contextlib
import copy
import hashlib
import logging
import threading
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from functools import wraps
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from lineament.devices import batch_size, fast_dtype
from lineament.errors import ModelError
from lineament.networks import downloads
from lineament.networks.anchor import Anchor
from lineament.networks.batching import MPS_LOCK, Batched, alone_on
from lineament.networks.encoder import Encoder
from lineament.networks.enhancer import Enhancer
from lineament.networks.generator import Generator, Synthesis
from lineament.networks.landmarks import LandmarkNetwork
from lineament.networks.mapping import FIT_VERSION, Mapping, fit_mapping
from lineament.networks.mobilestylegan import read_wheel
from lineament.networks.recogniser import Recogniser
from lineament.networks.refiner import Refiner
from lineament.networks.stylegan import is_pickle, load_stylegan
from lineament.networks.weight_files import (
    SHIPPED,
    WrongWeightsError,
    load_weights,
    save_weights,
)
from lineament.networks.yunet import YuNet
from lineament.options import Scaling
from lineament.pixels import to_grey
from lineament.sparse.dictionary import CoupledDictionary

_DOWNLOADED = {
    "detector": downloads.DETECTOR,
    "generator": downloads.GENERATOR,
    "stylegan": downloads.GENERATOR,
    "recogniser": downloads.RECOGNISER,
}
_used: ContextVar[dict[str, str] | None] = ContextVar("used", default=None)


def load_generator(path: Path | None = None) -> Generator:
    """MobileStyleGAN: from its wheel, which is converted once, or from a converted file."""
    if path is not None and path.suffix != ".whl":
        try:
            return load_weights(Generator, path)
        except WrongWeightsError as error:
            kinds = "MobileStyleGAN's wheel or weights, or for the template method NVIDIA's pickle"
            raise ModelError(
                f"{path} is not a generator, or is damaged: expected {kinds}"
            ) from error
    converted = (
        downloads.cache_folder() / f"mobilestylegan-{downloads.GENERATOR.sha256[:12]}.safetensors"
    )
    if path is None:
        with contextlib.suppress(ModelError):
            return load_weights(Generator, converted)
        path = downloads.locate(downloads.GENERATOR)
    elif not path.is_file() or downloads.file_hash(path) != downloads.GENERATOR.sha256:
        raise ModelError(f"{path} is not {downloads.GENERATOR.names[0]}, or is damaged")
    generator = Generator().eval().requires_grad_(False)
    shapes = generator.state_dict()
    generator.load_state_dict({k: v.view_as(shapes[k]) for k, v in read_wheel(path).items()})
    with contextlib.suppress(OSError):  # A read-only cache costs time, nothing else.
        save_weights(generator, converted, half=False)
    return generator


def _once[Part](
    *models: str,
) -> Callable[[Callable[["Networks"], Part]], Callable[["Networks"], Part]]:
    """Loaded by the first thread to ask. Each use notes that these models took part."""

    def decorate(load: Callable[["Networks"], Part]) -> Callable[["Networks"], Part]:
        @wraps(load)
        def get(self: "Networks") -> Part:
            with self._lock:
                if load.__name__ not in self._loaded:
                    self._loaded[load.__name__] = load(self)
            if (used := _used.get()) is not None:
                used.update({name: self.hash(name) for name in models if name not in used})
            return self._loaded[load.__name__]

        return get

    return decorate


@contextlib.contextmanager
def noting_models() -> Iterator[dict[str, str]]:
    """Gives the name and hash of every model that this thread uses within it."""
    token = _used.set(used := dict[str, str]())
    try:
        yield used
    finally:
        _used.reset(token)


class Networks:
    """Loads each network when it is first needed, ready to run on one device.

    Args:
        device: Where they run.
        folder: Weights from `lineament train`; what it lacks comes from the package.
        generator: MobileStyleGAN's file, in place of the download; or, for the template method
            alone, one of NVIDIA's pickles.
        recogniser: The template method's, in place of SFace.
        scaling: The range of its input.
    """

    def __init__(
        self,
        device: torch.device,
        folder: Path | None = None,
        generator: Path | None = None,
        recogniser: Path | None = None,
        scaling: Scaling = "auto",
    ) -> None:
        if folder is not None and not any(folder.glob("*.safetensors")):
            raise ModelError(f"{folder} is not a folder of .safetensors weights")
        self.device, self._folder, self._scaling = device, folder, scaling
        self._sources = folder, generator, recogniser, scaling
        self.has_pickle = bool(generator and generator.is_file() and is_pickle(generator))
        given = {"generator": None if self.has_pickle else generator}
        given |= {"stylegan": generator, "recogniser": recogniser}
        self._files = {name: path for name, path in given.items() if path}
        self._hashes: dict[str, str] = {}
        self._loaded: dict[str, Any] = {}
        self._tuned: Networks | None = None
        self._lock = MPS_LOCK if device.type == "mps" else threading.RLock()

    @property
    @_once("refiner")
    def refiner(self) -> Refiner:
        return self._ready(load_weights(Refiner, self.path("refiner")))

    @property
    @_once("refiner")
    def refine(self) -> Batched:
        """The refiner, for one face."""
        return Batched(self.refiner, self.device, batch_size(self.device))

    @property
    @_once("anchor")
    def anchor(self) -> Anchor:
        """It is tiny, and stays on the CPU."""
        return load_weights(Anchor, self.path("anchor"))

    @property
    @_once("encoder")
    def encoder(self) -> Encoder:
        return self._ready(load_weights(Encoder, self.path("encoder")))

    @property
    @_once("generator")
    def generator(self) -> Generator:
        return self._ready(load_generator(self._files.get("generator")))

    @property
    @_once("encoder", "generator")
    def draw(self) -> Batched:
        """From one face and a change of style to the brightness of its rendering, from 0 to 1."""
        encoder, generator = self.encoder, self.generator

        def draw(faces: Tensor, change: Tensor) -> tuple[Tensor]:
            features, style, *steering = encoder(faces)
            rendering = generator.render(features, style + change.to(style), 0, 0, *steering)
            return (to_grey(rendering.float()).add_(1).div_(2),)

        return Batched(draw, self.device, batch_size(self.device))

    @property
    @_once("landmarks")
    def landmarks(self) -> LandmarkNetwork:
        return self._ready(load_weights(LandmarkNetwork, self.path("landmarks")))

    @property
    @_once("dictionary")
    def dictionary(self) -> CoupledDictionary:
        return load_weights(CoupledDictionary, self.path("dictionary"))

    @property
    @_once("detector")
    def detector(self) -> YuNet:
        return YuNet(downloads.locate(downloads.DETECTOR))

    @property
    @_once("enhancer")
    def enhancer(self) -> Enhancer:
        return self._ready(load_weights(Enhancer, self.path("enhancer")))

    @property
    @_once("recogniser")
    def recogniser(self) -> Recogniser:
        return Recogniser(self._files.get("recogniser"), self._scaling, self.device)

    @property
    @_once("stylegan")
    def stylegan(self) -> Synthesis:
        """The template method's generator."""
        if self.has_pickle:
            return load_stylegan(self._files["stylegan"]).to(self.device)
        if fast_dtype(self.device) == torch.float16:  # Its gradients would vanish.
            return load_generator(self._files.get("generator")).to(self.device)
        with noting_models():  # It is this one file, under another name.
            return self.generator

    @property
    @_once("recogniser", "stylegan")
    def mapping(self) -> Mapping:
        """Fitted on first use, and cached by the hashes of recogniser and generator."""
        recogniser, generator = self.recogniser, self.stylegan
        _ = recogniser.graph  # A file that gives no gradients fails before the long work.
        owners = f"{recogniser.weights_hash} {recogniser.scaling} {self.hash('stylegan')}"
        name = hashlib.sha256(f"{owners} {FIT_VERSION}".encode()).hexdigest()[:20]
        path = downloads.cache_folder() / f"mapping-{name}.safetensors"
        with contextlib.suppress(ModelError):
            return load_weights(Mapping, path)
        log = logging.getLogger(__name__)
        log.warning("fitting the mapping for this recogniser and generator: once, up to 20 minutes")
        mapping = fit_mapping(generator, recogniser, self.device)
        try:
            save_weights(mapping, path, half=False)
        except OSError:
            log.warning("%s cannot be written, so the mapping is lost; set LINEAMENT_CACHE", path)
        return mapping

    def styles(self, latents: Tensor) -> Tensor:
        """The generator's styles for these latent vectors, on the CPU."""
        with alone_on(self.device):
            return self.generator.style(latents).float().cpu()

    def changed(
        self,
        device: torch.device | None,
        folder: Path | None,
        generator: Path | None,
        recogniser: Path | None,
        scaling: Scaling | None,
    ) -> "Networks":
        """With whatever is not None in place of its own: itself, if that changes nothing."""
        own_folder, own_generator, own_recogniser, own_scaling = self._sources
        files = folder or own_folder, generator or own_generator, recogniser or own_recogniser
        sources, device = (*files, scaling or own_scaling), device or self.device
        is_same = (device, sources) == (self.device, self._sources)
        return self if is_same else Networks(device, *sources)

    def with_refiner(self, path: Path) -> "Networks":
        """The same networks, but for a refiner that was tuned to one camera."""
        with self._lock:
            if self._tuned is None or self._tuned.path("refiner") != path:
                self._tuned = tuned = copy.copy(self)
                tuned._loaded = {k: v for k, v in self._loaded.items() if "refine" not in k}
                tuned._hashes = {}
                tuned._files = self._files | {"refiner": path}
            return self._tuned

    def hash(self, name: str) -> str:
        """The SHA-256 of the file that a model comes from; this downloads nothing."""
        if name in _DOWNLOADED and name not in self._files:
            return _DOWNLOADED[name].sha256
        if name not in self._hashes:
            self._hashes[name] = downloads.file_hash(self.path(name))
        return self._hashes[name]

    def path(self, name: str) -> Path:
        if name in self._files:
            return self._files[name]
        own = (self._folder or SHIPPED) / f"{name}.safetensors"
        return own if own.exists() else SHIPPED / own.name

    def _ready[Network: torch.nn.Module](self, network: Network) -> Network:
        network.to(self.device, fast_dtype(self.device))
        return network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
