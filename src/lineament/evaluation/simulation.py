"""Writing what a camera would record of some pictures, without overwriting anything else."""

import contextlib
import io
import zlib
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
from PIL import Image
from torch import Tensor

from lineament.cameras.distant import DistantCamera
from lineament.cameras.lensless import LenslessCamera
from lineament.errors import InputError
from lineament.evaluation.bench import Bench
from lineament.evaluation.benchmark import at_size
from lineament.evaluation.shots import Condition, Rng
from lineament.faces.staging import hung, lit_room
from lineament.files.arrays import encode_npy
from lineament.files.atomic import write_atomically
from lineament.files.captures import read_capture
from lineament.files.listing import Input, list_inputs
from lineament.files.pictures import Source, read_face, read_picture
from lineament.files.png import encode_png
from lineament.networks.refiner import SIZE
from lineament.pipeline.naming import Names
from lineament.pixels import fit, size_of, to_array, to_bytes, to_rgb

_MARK = {"lineament:simulated": "yes"}


@dataclass(frozen=True)
class Simulation:
    camera: Condition | LenslessCamera | DistantCamera
    """A distant camera's size is that of the picture's longer side."""
    unaligned: bool = False
    room: bool = True
    """Before a cropped camera, the picture hangs in a lit room."""

    def record(self, source: Path, base: Path, seed: int) -> Path:
        """As BASE.npy or BASE.png, or for a burst in the folder BASE; gives that path."""
        is_camera = isinstance(self.camera, LenslessCamera | DistantCamera)
        scene = read_picture(source).pixels if is_camera else at_size(read_face(source), SIZE)
        # Each picture has its own noise, whatever else is in the run.
        rng = np.random.default_rng([seed, zlib.crc32(to_bytes(scene).tobytes())])
        frames, is_lensless = self._frames(scene, rng)
        if frames[1:]:
            for number, frame in enumerate(frames):
                _write_new(base / f"{base.name}-{number:02}.png", _png(frame))
            return base
        target, (frame,) = base.with_name(base.name + (".npy" if is_lensless else ".png")), frames
        array = to_array(frame) if isinstance(frame, Tensor) else np.asarray(frame)
        _write_new(target, encode_npy(array) if is_lensless else _png(frame))
        return target

    def save_psf(self, folder: Path) -> Path | None:
        """That of a lensless condition."""
        if isinstance(self.camera, Bench):
            return _write_new(folder / "psf.npy", encode_npy(self.camera.saved_psf))
        if isinstance(self.camera, LenslessCamera | DistantCamera) or not self.camera.lensless:
            return None
        psf = self.camera.lensless.convolution.psf
        return _write_new(folder / "mask.png", _png(psf / psf.max()))

    def _frames(self, scene: Tensor, rng: Rng) -> tuple[list[Source], bool]:
        """And whether they are lensless."""
        if isinstance(self.camera, LenslessCamera):
            return [record_lensless(self.camera, scene, self.room, rng)], True
        if isinstance(self.camera, DistantCamera):
            shrink = self.camera.size[0] / max(size_of(scene))
            height, width = (max(round(length * shrink), 1) for length in size_of(scene))
            return [replace(self.camera, size=(height, width)).capture(scene, rng)], False
        shot = self.camera.shoot(scene, rng, self.unaligned)
        return shot.frames, shot.camera is not None


def record_lensless(camera: LenslessCamera, picture: Tensor, room: bool, rng: Rng) -> Tensor:
    """With the picture as large as fits into the field; around it is a lit room, or black."""
    if room and camera.room_size:
        return camera.capture(
            hung(picture, camera.scene_size, lit_room(camera.room_size, rng)), rng
        )
    return camera.capture(fit(picture, camera.scene_size), rng)


def plan(inputs: list[Path], folder: Path, leave_out: list[Path]) -> list[tuple[Input, Path]]:
    """Each picture, and a name of its own in the folder. What was simulated there is no input."""
    items = [
        item
        for item in list_inputs(inputs, leave_out=leave_out).inputs
        if item.path in inputs or not _is_output(item.path, folder, inputs)
    ]
    names = Names(folder, items)
    return [(item, folder / names.claim(item, None)) for item in items]


def _is_output(path: Path, folder: Path, inputs: list[Path]) -> bool:
    if not path.resolve().is_relative_to(folder := folder.resolve()):
        return False
    if not any(named.resolve().is_relative_to(folder) for named in inputs):
        return True
    with (
        contextlib.suppress(OSError, Image.DecompressionBombError),
        Image.open(path, formats=("PNG",)) as image,
    ):
        return _MARK.items() <= image.info.items()
    return False


def _png(picture: Source) -> bytes:
    assert isinstance(picture, Tensor)
    return encode_png(to_bytes(to_rgb(picture)), _MARK)


def _write_new(path: Path, content: bytes) -> Path:
    """A simulated capture may have been put to use, so none is replaced by another."""
    if not path.exists():
        write_atomically(path, content)
    elif path.read_bytes() != content and not _holds(path, content):
        raise InputError(f"{path} already holds something else; choose another folder")
    return path


def _holds(path: Path, content: bytes) -> bool:
    """The same values, as another release or machine would have written them."""
    stream = io.BytesIO(content)
    new = read_capture(np.load(stream) if path.suffix == ".npy" else Image.open(stream))
    with contextlib.suppress(InputError):
        return (old := read_capture(path)).shape == new.shape and old.allclose(new, 1e-5, 1e-7)
    return False
