"""Weights files, and the set of networks that one restorer keeps loaded."""

import contextlib
import copy
import json
import time
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import TypeVar

import safetensors
import safetensors.torch
import torch
from torch import nn

from lineament.devices import fast_dtype
from lineament.errors import ModelError
from lineament.files.atomic import write_atomically
from lineament.networks import downloads
from lineament.networks.encoder import Encoder
from lineament.networks.generator import Generator
from lineament.networks.landmarks import LandmarkNetwork
from lineament.networks.mobilestylegan import read_wheel
from lineament.networks.refiner import Refiner
from lineament.sparse.dictionary import CoupledDictionary

SHIPPED = Path(__file__).with_name("weights")
WEIGHTS_VERSION = 1
_RETRY_SECONDS = 120
Network = TypeVar("Network", bound=nn.Module)


def save_weights(
    network: nn.Module, path: Path, half: bool = True, notes: dict[str, str] | None = None
) -> None:
    dtype = torch.float16 if half else torch.float32
    tensors = {k: v.to("cpu", dtype).contiguous() for k, v in network.state_dict().items()}
    metadata = {"version": str(WEIGHTS_VERSION), "network": type(network).__name__, **(notes or {})}
    if hasattr(network, "arguments"):  # Its shape is the user's choice.
        metadata["arguments"] = json.dumps(network.arguments)
    write_atomically(path, safetensors.torch.save(tensors, metadata))


def load_weights(kind: type[Network], path: Path) -> Network:
    """A frozen float32 network. Safetensors hold no code, so nothing in the file can run."""
    wrong = f"{path} is not a Lineament weights file for the {kind.__name__}"
    try:
        with safetensors.safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
        if metadata.get("network") != kind.__name__:
            raise ModelError(wrong)
        if int(metadata["version"]) > WEIGHTS_VERSION:
            raise ModelError(f"{path} was written by a newer Lineament; upgrade to use it")
        arguments = json.loads(metadata.get("arguments", "{}"))
        if arguments:  # They set its size, so they must not ask for more than the file holds.
            with torch.device("meta"):
                if (
                    sum(t.numel() for t in kind(**arguments).state_dict().values())
                    > path.stat().st_size
                ):
                    raise ModelError(wrong)
        with torch.random.fork_rng(devices=[]):  # The caller's random numbers stay as they were.
            network = kind(**arguments)
        network.load_state_dict(safetensors.torch.load_file(path))
    except FileNotFoundError as error:
        raise ModelError(f"{path}: no such file") from error
    except (
        safetensors.SafetensorError,
        OSError,
        RuntimeError,
        KeyError,
        TypeError,
        ValueError,
    ) as error:
        raise ModelError(f"{wrong}, or is damaged") from error
    if not all(tensor.sum().isfinite() for tensor in network.state_dict().values()):
        raise ModelError(f"{path} is damaged: it holds values that are not numbers")
    return network.eval().requires_grad_(False)


def load_generator(path: Path | None = None) -> Generator:
    """MobileStyleGAN: from its wheel, which is converted once, or from a converted file."""
    if path is not None and path.suffix != ".whl":
        return load_weights(Generator, path)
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


class Networks:
    """Loads each network when it is first needed, ready to run on one device.

    Args:
        device: Where they run.
        folder: Weights from `lineament train`; what it lacks comes from the package.
        generator: MobileStyleGAN's file, in place of the download.
    """

    def __init__(
        self, device: torch.device, folder: Path | None = None, generator: Path | None = None
    ) -> None:
        if folder is not None and not any(folder.glob("*.safetensors")):
            raise ModelError(f"{folder} is not a folder of .safetensors weights")
        self.device, self._folder, self._generator = device, folder, generator
        self._hashes: dict[str, str] = {}
        self._files: dict[str, Path] = {}
        self._tuned: Networks | None = None
        self._failures: dict[str, tuple[float, ModelError]] = {}

    @cached_property
    def refiner(self) -> Refiner:
        return self._ready(load_weights(Refiner, self.path("refiner")))

    @cached_property
    def encoder(self) -> Encoder:
        return self._ready(load_weights(Encoder, self.path("encoder")))

    @cached_property
    def landmarks(self) -> LandmarkNetwork:
        return self._ready(load_weights(LandmarkNetwork, self.path("landmarks")))

    @cached_property
    def generator(self) -> Generator:
        with self._one_try("generator"):
            return self._ready(load_generator(self._generator))

    @cached_property
    def dictionary(self) -> CoupledDictionary:
        return load_weights(CoupledDictionary, self.path("dictionary"))

    @cached_property
    def detector_file(self) -> Path:
        with self._one_try("detector"):
            return downloads.locate(downloads.DETECTOR)

    def with_refiner(self, path: Path) -> "Networks":
        """The same networks, but for a refiner that was tuned to one camera."""
        if self._tuned is None or self._tuned.path("refiner") != path:
            self._tuned = copy.copy(self)
            vars(self._tuned).pop("refiner", None)
            self._tuned._hashes, self._tuned._files = {}, {"refiner": path}
        return self._tuned

    def hash(self, name: str) -> str:
        """The SHA-256 of the file that a model comes from; this downloads nothing."""
        if name == "detector":
            return downloads.DETECTOR.sha256
        if name not in self._hashes:
            path = self._generator if name == "generator" else self.path(name)
            self._hashes[name] = downloads.file_hash(path) if path else downloads.GENERATOR.sha256
        return self._hashes[name]

    @contextlib.contextmanager
    def _one_try(self, name: str) -> Iterator[None]:
        """A download that has just failed is not tried again for each input of a run."""
        when, error = self._failures.get(name, (0.0, None))
        if error and time.monotonic() - when < _RETRY_SECONDS:
            raise error.with_traceback(None)
        try:
            yield
        except ModelError as failure:
            self._failures[name] = time.monotonic(), failure
            raise

    def path(self, name: str) -> Path:
        if name in self._files:
            return self._files[name]
        own = (self._folder or SHIPPED) / f"{name}.safetensors"
        return own if own.exists() else SHIPPED / own.name

    def _ready(self, network: Network) -> Network:
        network.to(self.device, fast_dtype(self.device))
        return network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
