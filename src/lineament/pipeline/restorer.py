"""One input to its faces, scene and record."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import torch
from pydantic import JsonValue

from lineament.cameras.lensless import LenslessCamera
from lineament.devices import choose_device
from lineament.errors import InputError, SettingsError
from lineament.faces.alignment import Square
from lineament.faces.finder import FaceFinder
from lineament.faces.landmarks import Detection
from lineament.files.listing import is_video
from lineament.files.pictures import Source
from lineament.methods.anchored import anchored
from lineament.methods.face import Extra, MeasuredFace, Request, RestoredFace
from lineament.methods.linear import linear
from lineament.methods.provenance import draw_map
from lineament.methods.template import prepare, template
from lineament.methods.uhsr import uhsr
from lineament.networks.store import Networks
from lineament.options import Box, Finder, Method, check_box
from lineament.pipeline.assembly import Draft, describe_face
from lineament.pipeline.burst import MAX_FRAMES, Burst
from lineament.pipeline.loading import Loaded, hash_if_readable, joint_hash, load, naming, path_of
from lineament.pipeline.record import InputRecord
from lineament.pipeline.result import Face, Result
from lineament.pipeline.scene import Scene
from lineament.pipeline.settings import Settings
from lineament.pixels import preview
from lineament.progress import tell
from lineament.solvers.measurement import Measurement

_METHODS: dict[Method, Callable[[MeasuredFace, Networks, Request], RestoredFace]] = {
    "anchored": anchored,
    "linear": linear,
    "template": template,
    "uhsr": uhsr,
}


def networks_of(settings: Settings) -> Networks:
    files = settings.weights, settings.generator, settings.recogniser
    folder, generator, recogniser = (Path(file) if file else None for file in files)
    return Networks(choose_device(settings.device), folder, generator, recogniser, settings.scaling)


class Restorer:
    """Keeps the models loaded, for many pictures.

    Args:
        settings: How to restore; the defaults need no tuning.
        networks: Models to share with another restorer.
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
        self.networks = networks or networks_of(settings)
        if not networks and self.networks.has_pickle and settings.method != "template":
            raise SettingsError(
                f"{settings.generator} is a pickle; NVIDIA's generators serve the method template"
                " alone, and the others expect MobileStyleGAN's wheel or weights"
            )
        self.finder = FaceFinder(self.networks, settings.finder)

    @torch.no_grad()
    def restore(
        self,
        picture: Source | Sequence[Source],
        camera: LenslessCamera | None = None,
        *,
        aligned: bool = False,
        box: Box | None = None,
        burst: bool = False,
    ) -> Result:
        """Restore every face in a picture, a burst or a video.

        Args:
            picture: A path, NumPy array, Pillow image or tensor; for a burst, a list of them.
            camera: The lensless camera that took it; None for an ordinary picture.
            aligned: The picture is one face in FFHQ framing. No scene is made.
            box: Left, top, width and height of the one face to restore, in input pixels.
            burst: The pictures are frames of one scene. Faces take the first one's pose.
        """
        settings = self.describe(camera, aligned, box, burst)
        self.prepare(camera)
        first, *rest = _as_frames(picture, burst)
        path = path_of(first)
        if path and is_video(path):
            if camera or aligned or box or burst:
                raise InputError(
                    f"{path}: a video is tracked, so it takes no PSF, box, aligned or burst"
                )
            from lineament.pipeline.video import restore_video  # FFmpeg is slow to load.

            return restore_video(path, settings, self)

        tell("Solving" if camera else "Reading")
        loaded = load(first, camera, self.settings)
        measurement = loaded.measurement
        tell("Finding faces")
        with naming(first):
            found, finder = ([], None) if loaded.mismatch else self._find(measurement, aligned, box)
            scene = None if aligned else Scene(measurement, loaded.alpha, self.settings.scale)
        measured = [(MeasuredFace.of(measurement, face.square), [0]) for face in found]
        hashes, unread = [loaded.sha256], list[str]()
        if rest:
            bursts = [Burst(0, measurement, face.square) for face in found]
            hashes, unread = self._gather(bursts, loaded, rest, camera)
            measured = [one.fuse() for one in bursts]

        digest = joint_hash(hashes)
        faces: list[Face] = []
        # The largest face goes back last: it is the nearest, and so lies in front.
        for detection, (face, frames) in zip(found[::-1], measured[::-1], strict=True):
            tell(f"Restoring face {len(faces) + 1} of {len(found)}")
            restored = self.apply_method(face, camera)
            if scene:
                scene.put(restored.pixels, detection.square)
            faces.insert(
                0, describe_face(restored, face, detection, measurement, digest, self.stage_size)
            )
            faces[0].record.frames = frames if burst else None

        height, width = measurement.input_size
        described = InputRecord(
            sha256=digest,
            width=width,
            height=height,
            frames=len(hashes),
            left_out_pixels=loaded.left_out,
            faults=unread,
        )
        fused = (
            f"{max(len(frames) for _, frames in measured)} of {len(hashes)} frames fused"
            if burst and found
            else None
        )
        why = _why_faceless(measurement, aligned or box is not None)
        shown = preview(loaded.shown, self.stage_size)
        draft = Draft(
            path, described, settings, finder, shown, why, loaded.mismatch, fused, loaded.solution
        )
        return draft.finish(faces, scene, self.networks_for(camera))

    def apply_method(
        self, face: MeasuredFace, camera: LenslessCamera | None = None
    ) -> RestoredFace:
        settings = self.settings
        request = Request(settings.detail, settings.stages, settings.variants, settings.seed)
        restored = _METHODS[settings.method](face, self.networks_for(camera), request)
        if not settings.map:
            return restored
        drawn = Extra(draw_map(face, restored), restored.level)
        return replace(restored, extras=restored.extras | {"map": drawn})

    def apply_plainly(self, face: MeasuredFace) -> RestoredFace:
        """With no stages, map or variants."""
        return _METHODS[self.settings.method](face, self.networks, Request(self.settings.detail))

    def prepare(self, camera: LenslessCamera | None) -> None:
        """Do what is done once for all of a camera's captures."""
        if camera and self.settings.method == "template":
            prepare(self.networks, camera, self.settings.detail)

    def networks_for(self, camera: LenslessCamera | None) -> Networks:
        tuned = camera and camera.setup.refiner
        return self.networks.with_refiner(tuned) if tuned else self.networks

    def describe(
        self, camera: LenslessCamera | None, aligned: bool, box: Box | None, burst: bool
    ) -> dict[str, JsonValue]:
        """Every choice that shapes a result, as the record lists them."""
        if box is not None:
            check_box(box)
            if aligned:
                raise SettingsError("aligned and box exclude each other: give one of them")
        if self.settings.method == "template" and (burst or camera is None):
            raise SettingsError(
                "the method template takes single lensless captures, with their PSF"
            )
        names = ["method", "detail", "finder", "scale", "video", "seed"]
        names += ["solver", "iterations", "plot"] if camera else []
        names += ["scaling"] * (self.settings.method == "template")
        names += [name for name in ("stages", "map", "variants") if getattr(self.settings, name)]
        described = {name: getattr(self.settings, name) for name in names}
        described |= {"aligned": aligned, "box": box and [float(x) for x in box], "burst": burst}
        described["camera"] = camera.description if camera else None
        return described

    def _find(
        self, measurement: Measurement, aligned: bool, box: Box | None
    ) -> tuple[list[Detection], Finder | None]:
        picture = measurement.picture
        if aligned:
            height, width = measurement.input_size
            if abs(height - width) > 0.02 * width + 1:
                raise InputError(f"an aligned face is square, but this is {width}×{height}")
            return self.finder.whole(picture), None
        if box is not None:
            x, y, across, down = (value / measurement.binning for value in box)
            return self.finder.within(picture, (x, y, across, down)), None
        return self.finder.find(picture, measurement.lensless)

    def _gather(
        self, bursts: list[Burst], first: Loaded, rest: list[Source], camera: LenslessCamera | None
    ) -> tuple[list[str], list[str]]:
        """Show the other frames to each burst; gives all the hashes, and what could not be read."""
        hashes, unread = [first.sha256], []
        for index, source in enumerate(rest, 1):
            tell(f"Registering frame {index + 1} of {len(rest) + 1}")
            try:
                if (digest := hash_if_readable(source)) in hashes and digest:
                    hashes.append(digest)
                    continue
                loaded = load(source, camera, self.settings)
            except InputError as error:
                hashes.append(hash_if_readable(source))
                unread.append(str(error))
                continue
            if loaded.sha256 not in hashes and not loaded.mismatch:
                guesses = self._guesses(loaded.measurement)
                for burst in bursts:
                    burst.add(index, loaded.measurement, guesses)
            hashes.append(loaded.sha256)
        return hashes, unread

    def _guesses(self, measurement: Measurement) -> Callable[[Square], list[Square]]:
        """Where a face that has moved far may be. The frame is searched once at most."""
        search = cache(lambda: self.finder.survey(measurement.picture))

        def nearest(frame: Square) -> list[Square]:
            found = sorted(
                (face.square for face in search()), key=lambda f: abs(f.centre - frame.centre)
            )
            return [self.finder.follow(measurement.picture, frame).square, *found[:3]]

        return nearest


def _as_frames(picture: Source | Sequence[Source], burst: bool) -> list[Source]:
    if not isinstance(picture, Sequence) or isinstance(picture, str):
        return [picture]
    if not burst:
        raise SettingsError(
            "a list of pictures needs burst=True; restore other pictures one by one"
        )
    if not 1 <= len(picture) <= MAX_FRAMES:
        raise InputError(f"a burst has from 1 to {MAX_FRAMES} frames, not {len(picture)}")
    return list(picture)


def _why_faceless(measurement: Measurement, pointed_at: bool) -> str:
    picture = measurement.picture[:, ::2, ::2]
    if (picture.amax((1, 2)) - picture.amin((1, 2))).max() < 2 / 255:
        return "no face: the picture is blank"
    return "no face: nothing there looks like one" if pointed_at else "no face was found"
