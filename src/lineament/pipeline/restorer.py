"""One input to its faces, scene and record: the one path that stills, bursts and videos take."""

import itertools
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

import torch
from pydantic import JsonValue

from lineament.cameras.description import describe
from lineament.cameras.distant import DistantCamera
from lineament.cameras.lensless import LenslessCamera
from lineament.devices import batch_size, choose_device
from lineament.errors import InputError, SettingsError
from lineament.faces.finder import FaceFinder
from lineament.faces.landmarks import Detection
from lineament.files.listing import is_video
from lineament.files.marks import mark
from lineament.methods.linear import linear
from lineament.methods.method import Extra, Request, RestoredFace
from lineament.methods.provenance import draw_map
from lineament.methods.registry import find_method
from lineament.networks.batching import alone_on
from lineament.networks.downloads import file_hash
from lineament.networks.store import Networks, noting_models
from lineament.networks.texture import load_texture
from lineament.options import Pointer, Reason, as_boxes
from lineament.pipeline.assembly import describe_face, make_record
from lineament.pipeline.footage import Footage, Redrawing
from lineament.pipeline.loading import Camera, Picture, path_of
from lineament.pipeline.outputs import Face, Output
from lineament.pipeline.record import VideoRecord
from lineament.pipeline.result import Result
from lineament.pipeline.settings import Settings
from lineament.pipeline.stills import read_stills
from lineament.pipeline.verdict import doubts
from lineament.pixels import preview, to_array
from lineament.problems.burst import MAX_FRAMES
from lineament.problems.problem import FaceProblem
from lineament.problems.reconstruction import Reconstruction
from lineament.progress import tell
from lineament.solvers.lensless import solver_for

_LEAST_BATCH = 4


def networks_of(settings: Settings, shared: Networks | None = None) -> Networks:
    """The shared ones, where the settings name no other device or file."""
    files = settings.weights, settings.generator, settings.recogniser
    folder, generator, recogniser = (Path(file) if file else None for file in files)
    if shared is None:
        device = choose_device(settings.device)
        return Networks(device, folder, generator, recogniser, settings.scaling)
    with alone_on(shared.device):
        named = None if settings.device == "auto" else choose_device(settings.device)
    scaling = None if settings.scaling == "auto" else settings.scaling
    return shared.changed(named, folder, generator, recogniser, scaling)


class Restorer:
    """Keeps the models loaded, for many pictures.

    Args:
        settings: How to restore; the defaults need no tuning.
        networks: Models to share with another restorer. A device or file that the settings name
            takes the place of theirs.
        stage_size: Pixels across each face's `stages` and each result's `preview`.
    """

    def __init__(
        self,
        settings: Settings | None = None,
        networks: Networks | None = None,
        stage_size: int = 160,
    ) -> None:
        self.stage_size = stage_size
        self.settings = settings = settings or Settings()
        self.networks, self.method = networks_of(settings, networks), find_method(settings.method)
        is_own = self.networks is not networks
        if is_own and self.networks.has_pickle and settings.method != "template":
            raise SettingsError(
                f"{settings.generator} is a pickle; NVIDIA's generators serve the method template"
                " alone, and the others expect MobileStyleGAN's wheel or weights"
            )
        self.finder = FaceFinder(self.networks, settings.finder)
        self.texture = None if settings.texture is None else load_texture(settings.texture)

    @torch.no_grad()
    def restore(
        self,
        picture: Picture | Sequence[Picture],
        camera: Camera | None = None,
        *,
        aligned: bool = False,
        box: Pointer | Sequence[Pointer] | None = None,
        burst: bool = False,
    ) -> Result:
        """Restore every face in a picture, a burst or a video.

        Args:
            picture: A path, NumPy array, Pillow image, tensor or `Reconstruction`; for a burst,
                a list of them.
            camera: The lensless camera that took it; or a `DistantCamera`, whose smear is undone.
            aligned: The picture is one face in FFHQ framing. No scene is made.
            box: Left, top, width and height of the one face to restore, in input pixels; or x and
                y of its eyes and mouth, six numbers; or a list of either.
            burst: The pictures are frames of one scene. Faces take the first one's pose.
        """
        camera = camera.frozen() if isinstance(camera, LenslessCamera) else camera
        sources, boxes = _as_frames(picture, burst), as_boxes(box)
        described, path = self.describe(camera, aligned, boxes, burst), path_of(sources[0])
        if isinstance(sources[0], Reconstruction):
            if camera:
                raise SettingsError("a Reconstruction is solved already, so it takes no camera")
            described["reconstruction"] = "linear" if sources[0].linear else "srgb"
        self.prepare(camera)
        with noting_models() as models:
            if path and is_video(path):
                if camera or aligned or burst or self.settings.smear:
                    raise InputError(
                        f"{path}: a video is tracked, so it takes no PSF, aligned, burst or smear"
                    )
                if boxes and self.settings.at is None:
                    raise InputError(f"{path}: in a video, a box needs its time: give --at")
                from lineament.pipeline.video import read_video  # FFmpeg is slow to load.

                footage = read_video(path, self.settings, self.finder, boxes)
            else:
                choices = self.settings, self.finder, aligned, boxes, burst
                footage = read_stills(sources, camera, *choices)
            faces = list(self._faces(footage, self._request(camera)))[::-1]
        faces.sort(key=lambda face: -face.record.framing().side)
        models |= self._method_files if faces else {}
        if self.texture and any(face.level == "synthesised" for face in faces):
            models["texture"] = self.texture.sha256 or "unknown"
        record = make_record(footage, [face.record for face in faces], described, models)
        scene = None
        if footage.scene and record.scene:
            scene = Output(footage.scene.array(), record.scene.level, record.input.sha256)
        light = None if footage.light is None else to_array(footage.light)
        shown = preview(footage.shown, self.stage_size)
        result = Result(faces, scene, record, shown, path, light=light)
        if not footage.redrawing:
            return result
        # Which frames will get synthesis is not known yet, so the mark is the most they may get.
        level = self.method.level_at(self.settings.detail)
        record.video = VideoRecord(level=level, scale=footage.redrawing.scale)
        comment = json.dumps(mark(level, record.input.sha256))
        return replace(result, write_video=partial(self._write_video, footage.redrawing, comment))

    def prepare(self, camera: Camera | None) -> None:
        """Do what is done once for all of a camera's captures."""
        self.method.prepare(camera, self._request(camera))

    def model_hash(self, name: str, camera: Camera | None) -> str | None:
        """Of the file that would now serve as the model that a record calls so."""
        if name == "texture":
            return self.texture.sha256 if self.texture else None
        if "/" in name:
            return self._method_files.get(name)
        return self._request(camera).networks.hash(name)

    def describe(
        self, camera: Camera | None, aligned: bool, boxes: Sequence[Pointer], burst: bool
    ) -> dict[str, JsonValue]:
        """Every choice that shapes a result, as the record lists them."""
        settings, needs = self.settings, self.method.camera
        if boxes and aligned:
            raise SettingsError("aligned and box exclude each other: give one of them")
        if not isinstance(camera, LenslessCamera | DistantCamera | None):
            raise SettingsError("the camera must be a LenslessCamera or a DistantCamera")
        if needs and (burst or not isinstance(camera, needs)):
            raise SettingsError(
                f"the method {settings.method} takes single lensless captures, with their PSF"
            )
        names = ["method", "detail", "finder", "scale", "video", "seed"]
        if isinstance(camera, LenslessCamera):
            if settings.smear:
                raise SettingsError("a smear is stated for photos; a lensless camera has its PSF")
            solver_for(camera, settings.solver)
            names += ["solver", "iterations", "plot"] + ["light"] * bool(settings.light)
        elif settings.light:
            raise SettingsError("only a lensless capture's scene can be written as light")
        names += ["scaling"] * (settings.method == "template")
        rarer = "as_is", "insist", "stages", "map", "variants"
        names += [name for name in rarer if getattr(settings, name)]
        names += [name for name in ("start", "end", "at") if getattr(settings, name) is not None]
        described = {name: getattr(settings, name) for name in names}
        described |= {"smear": describe(settings.smear)} if settings.smear else {}
        described |= {"texture": self.texture.name} if self.texture else {}
        box = describe(boxes if boxes[1:] else boxes[0]) if boxes else None
        return described | {
            "aligned": aligned,
            "box": box,
            "burst": burst,
            "camera": describe(camera),
        }

    def _request(self, camera: Camera | None) -> Request:
        settings, networks = self.settings, self.networks
        if isinstance(camera, LenslessCamera) and camera.setup.refiner:
            networks = networks.with_refiner(camera.setup.refiner)
        choices = settings.detail, settings.stages, settings.variants, settings.seed
        return Request(networks, *choices, self.texture)

    def _faces(self, footage: Footage, request: Request) -> Iterator[Face]:
        """Each is also put back into the scene."""
        subjects, numbers = iter(footage.subjects), itertools.count(1)
        with alone_on(self.networks.device):
            most = max(batch_size(self.networks.device), _LEAST_BATCH)
        while batch := list(itertools.islice(subjects, most)):
            faces = self._run([(s.problem, doubts(s.problem, s.detection)) for s in batch], request)
            for subject in batch:
                tell(f"Restoring face {next(numbers)}")
                restored, problem = next(faces), subject.problem
                if footage.scene:
                    gain = problem.first.frame.findings.gain
                    footage.scene.put(restored.pixels, subject.detection.square, gain)
                if self.settings.map:
                    drawn = Extra(draw_map(problem, restored), restored.level)
                    restored = replace(restored, extras=restored.extras | {"map": drawn})
                restored = restored.changed(problem.bounded)
                yield describe_face(restored, subject, footage.input.sha256, self.stage_size)

    def _run(
        self, batch: list[tuple[FaceProblem, list[Reason]]], request: Request
    ) -> Iterator[RestoredFace]:
        """A hidden face gets no model's work, and one in any other doubt no synthesis."""
        plain = [problem for problem, reasons in batch if not reasons]
        faces = iter(self.method.run(plain, request) if plain else ())
        for problem, reasons in batch:
            if "hidden" in reasons:
                yield from linear([problem], request)
            elif reasons:
                yield from self.method.run([problem], replace(request, detail=0))
            else:
                yield next(faces)

    @torch.no_grad()
    def _write_video(self, redrawing: Redrawing, comment: str, target: Path) -> dict[str, str]:
        request = Request(self.networks, self.settings.detail, texture=self.texture)

        def restore(problem: FaceProblem, face: Detection) -> RestoredFace:
            return next(self._run([(problem, doubts(problem, face))], request))

        with noting_models() as models:
            redrawing.write(target, restore, comment)
        return models

    @cached_property
    def _method_files(self) -> dict[str, str]:
        return {name: file_hash(path) for name, path in self.method.files.items()}


def _as_frames(picture: Picture | Sequence[Picture], burst: bool) -> list[Picture]:
    if not isinstance(picture, Sequence) or isinstance(picture, str):
        return [picture]
    if not burst:
        raise SettingsError("a list of pictures needs burst=True; for others, use restore_many")
    if not 1 <= len(picture) <= MAX_FRAMES:
        raise InputError(f"a burst has from 1 to {MAX_FRAMES} frames, not {len(picture)}")
    return list(picture)
