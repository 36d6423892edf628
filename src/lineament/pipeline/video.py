"""A video to one fused face per person."""

import json
from collections import defaultdict
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

import torch
from pydantic import JsonValue

from lineament.faces.alignment import cut_out
from lineament.faces.landmarks import Detection
from lineament.faces.tracking import Sighting, Track, Tracker, distances
from lineament.files.marks import mark
from lineament.files.pictures import read_picture
from lineament.files.video import Video, write_video
from lineament.options import Finder, Level
from lineament.pipeline.assembly import Draft, describe_face
from lineament.pipeline.burst import Burst
from lineament.pipeline.film import restored_frames
from lineament.pipeline.loading import input_hash, naming
from lineament.pipeline.record import InputRecord, TrackRecord, VideoRecord
from lineament.pipeline.result import Face, Result
from lineament.pipeline.scene import choose_scale
from lineament.pixels import preview
from lineament.progress import tell
from lineament.solvers.measurement import Photograph

if TYPE_CHECKING:
    from lineament.pipeline.restorer import Restorer

_NEIGHBOURS, _LOOKALIKES = 12, 16
"""The frames offered to a fusion: so many each side of the best one, and its closest matches."""
_FEWEST_SIGHTINGS = 4
_VIDEO_SIDE = 2048


def restore_video(path: Path, described: dict[str, JsonValue], restorer: "Restorer") -> Result:
    finder, settings = restorer.finder, restorer.settings
    video, digest = Video(path), input_hash(path)
    used: set[Finder] = set()

    def search(picture: torch.Tensor) -> list[Detection]:
        faces, name = finder.find(picture)
        used.add(name)
        return faces

    tracker = Tracker(search, finder.follow)
    with naming(path):
        for frame in video:
            tell(f"Tracking frame {frame.index + 1}")
            pixels = read_picture(frame.array).pixels
            tracker.update(frame.index, frame.time, pixels)
        count, (height, width) = frame.index + 1, frame.array.shape[:2]
        scale = choose_scale((height, width), settings.scale, _VIDEO_SIDE)
    tracks = [t for t in tracker.tracks if len(t.sightings) >= min(_FEWEST_SIGHTINGS, count)]
    plans = sorted(((t, _choose(t)) for t in tracks), key=lambda plan: -plan[1][0].face.square.side)
    faces = _fuse_tracks(video, plans, restorer, digest)

    shown = preview(pixels, restorer.stage_size)
    faults = [video.fault] if video.fault else []
    source = InputRecord(sha256=digest, width=width, height=height, frames=count, faults=faults)
    draft = Draft(path, source, described, "yunet" if "yunet" in used else "builtin", shown)
    result = draft.finish(faces, None, restorer.networks)
    if not settings.video:
        return result

    # Which frames will get synthesis is not known yet, so the mark is the most that they may get.
    level: Level = "measured" if settings.method == "linear" else "inferred"
    level = "synthesised" if settings.method == "anchored" and settings.detail else level

    @torch.no_grad()
    def film(target: Path) -> None:
        frames = restored_frames(video, tracks, restorer.apply_plainly, scale)
        write_video(target, frames, path, json.dumps(mark(level, digest)))

    result.record.video = VideoRecord(level=level, scale=scale)
    return replace(result, film=film)


def _choose(track: Track) -> list[Sighting]:
    """The best view of a person, then the sightings most likely to fuse with it.

    The best is large, frontal, plainly a face, and in a pose that the person held.
    """
    places, looks = list(track.looks), torch.stack(list(track.looks.values()))
    apart = distances(looks, looks)
    held = apart.topk(min(_LOOKALIKES, len(places)), largest=False).values.mean(1)

    def worth(number: int) -> float:
        face = track.sightings[places[number]].face
        left, right, nose = face.points[:3] @ (1, 1j)
        turned = abs(((nose - (left + right) / 2) / (right - left + 1e-9)).real)
        return face.square.side * face.score * (1 - min(turned, 0.9)) / (0.15 + float(held[number]))

    best = max(range(len(places)), key=worth)
    around = range(
        max(places[best] - _NEIGHBOURS, 0),
        min(places[best] + _NEIGHBOURS + 1, len(track.sightings)),
    )
    alike = [places[number] for number in apart[best].argsort()[:_LOOKALIKES].tolist()]
    return [track.sightings[place] for place in dict.fromkeys([places[best], *around, *alike])]


def _fuse_tracks(
    video: Video,
    plans: list[tuple[Track, list[Sighting]]],
    restorer: "Restorer",
    digest: str,
) -> list[Face]:
    """Decode again, keep what lies around each chosen sighting, and fuse each whole track."""
    wanted: dict[int, list[tuple[int, Sighting]]] = defaultdict(list)
    for number, (_, chosen) in enumerate(plans):
        for sighting in chosen:
            wanted[sighting.index].append((number, sighting))
    kept: dict[int, dict[int, tuple[Photograph, complex]]] = defaultdict(dict)
    faces: dict[int, Face] = {}
    for frame in video if plans else ():
        tell(f"Fusing frame {frame.index + 1}")
        for number, sighting in wanted.get(frame.index, ()):
            square = sighting.face.square
            pixels, moved = cut_out(read_picture(frame.array).pixels, square, 0.2 * square.side + 4)
            kept[number][frame.index] = Photograph(pixels.clone()), square.centre - moved.centre
            if len(kept[number]) == len(plans[number][1]):
                faces[number] = _fuse_track(*plans[number], kept.pop(number), restorer, digest)
        if len(faces) == len(plans):
            break
    return [faces[number] for number in sorted(faces)]


def _fuse_track(
    track: Track,
    chosen: list[Sighting],
    parts: dict[int, tuple[Photograph, complex]],
    restorer: "Restorer",
    digest: str,
) -> Face:
    best, *others = chosen
    photograph, origin = parts[best.index]
    detection = replace(best.face, square=best.face.square.rescaled(1, origin))
    burst = Burst(best.index, photograph, detection.square)
    for sighting in others:
        part, corner = parts[sighting.index]
        burst.add(sighting.index, part, lambda _: [], sighting.face.square.rescaled(1, corner))
    measured, frames = burst.fuse()
    restored = restorer.apply_method(measured)
    face = describe_face(restored, measured, detection, photograph, digest, restorer.stage_size)

    record, times = face.record, {sighting.index: round(sighting.time, 3) for sighting in chosen}
    record.square = [
        (round(x + origin.real, 2), round(y + origin.imag, 2)) for x, y in record.square
    ]
    record.frames = frames
    first, last = track.sightings[0], track.sightings[-1]
    record.track = TrackRecord(
        first_frame=first.index,
        last_frame=last.index,
        start=round(first.time, 3),
        end=round(last.time, 3),
        sightings=len(track.sightings),
        pose_frame=best.index,
        times=[times[index] for index in frames],
    )
    return face
