"""The footage of a video: one subject for each person's track."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import torch

from lineament.errors import InputError
from lineament.faces.finder import FaceFinder, Search
from lineament.faces.landmarks import Detection
from lineament.faces.tracking import Sighting, Track, Tracker, distances
from lineament.files.pictures import read_picture
from lineament.files.video import Video, write_video
from lineament.options import Finder, Pointer
from lineament.pipeline.footage import Footage, Redrawing, Restore, Subject
from lineament.pipeline.loading import input_hash, naming
from lineament.pipeline.record import InputRecord, TrackRecord
from lineament.pipeline.redrawing import restored_frames
from lineament.pipeline.scene import choose_scale
from lineament.pipeline.settings import Settings
from lineament.pipeline.stills import pointed_at
from lineament.problems.burst import Burst
from lineament.problems.photograph import Photograph
from lineament.problems.solved import SolvedFrame, View
from lineament.progress import tell

_NEIGHBOURS, _LOOKALIKES = 12, 16
"""The frames offered to a fusion: so many each side of the best one, and its closest matches."""
_FEWEST_SIGHTINGS = 4
_VIDEO_SIDE = 2048


def read_video(
    path: Path, settings: Settings, finder: FaceFinder, boxes: Sequence[Pointer] = ()
) -> Footage:
    video, digest = Video(path, settings.start, settings.end), input_hash(path)
    finders: dict[Finder | None, str | None] = {}

    def search(picture: torch.Tensor) -> list[Detection]:
        found = finder.find(picture, Search(any_way_up=False))
        finders[found.finder] = found.no_detector or finders.get(found.finder)
        return found.faces

    tracker, count, at = Tracker(search, finder.follow), 0, settings.at
    chosen: dict[Detection, Pointer | None] = {}
    with naming(path):
        for frame in video:
            tell(f"Tracking frame {frame.index + 1}")
            pixels, count, given = read_picture(frame.array).pixels, count + 1, []
            if at is not None and frame.shows(at):
                found, boxed = pointed_at(finder, Photograph.of(pixels), boxes, settings.insist)
                given, at = found.faces if boxes else search(pixels), None
                chosen = {face: boxed.get(face) for face in given}
            tracker.update(frame.index, frame.time, pixels, given)
        if at is not None:
            raise InputError(f"no frame is at {at:g} s; the last is at {frame.time:.2f} s")
        height, width = frame.array.shape[:2]
        scale = choose_scale((height, width), settings.scale, _VIDEO_SIDE)
    poses: dict[Track, int | None] = {
        track: place
        for track in tracker.tracks
        for place, sighting in enumerate(track.sightings)
        if sighting.face in chosen
    }
    if settings.at is None:
        fewest = min(_FEWEST_SIGHTINGS, count)
        poses = {track: None for track in tracker.tracks if len(track.sightings) >= fewest}

    def write(target: Path, method: Restore, comment: str) -> None:
        write_video(target, restored_frames(video, list(poses), method, scale), video, comment)

    subjects = _subjects(video, {t: _choose(t, pose) for t, pose in poses.items()}, settings.as_is)
    faults = [video.fault] if video.fault else []
    return Footage(
        (replace(subject, box=chosen.get(subject.detection)) for subject in subjects),
        InputRecord(sha256=digest, width=width, height=height, frames=count, faults=faults),
        pixels,
        "yunet" if "yunet" in finders else "builtin",
        finders.get("builtin"),
        remarks=video.sound_remarks() if settings.video else [],
        redrawing=Redrawing(scale, write) if settings.video else None,
    )


def _choose(track: Track, pose: int | None) -> list[Sighting]:
    """The view of a person at `pose`, or else the best, then those likeliest to fuse with it.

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

    if pose is None:
        pose = places[max(range(len(places)), key=worth)]
    nearest = min(range(len(places)), key=lambda number: abs(places[number] - pose))
    around = range(max(pose - _NEIGHBOURS, 0), min(pose + _NEIGHBOURS + 1, len(track.sightings)))
    alike = [places[number] for number in apart[nearest].argsort()[:_LOOKALIKES].tolist()]
    return [track.sightings[place] for place in dict.fromkeys([pose, *around, *alike])]


def _subjects(video: Video, waiting: dict[Track, list[Sighting]], as_is: bool) -> Iterator[Subject]:
    """Decode again, and keep what lies around each chosen sighting until its track is whole."""
    wanted: dict[int, list[tuple[Track, Sighting]]] = defaultdict(list)
    for track, chosen in waiting.items():
        for sighting in chosen:
            wanted[sighting.index].append((track, sighting))
    kept: dict[Track, dict[Sighting, View[SolvedFrame]]] = defaultdict(dict)
    for frame in video if waiting else ():
        tell(f"Fusing frame {frame.index + 1}")
        if frame.index in wanted:
            photograph = replace(Photograph.of(read_picture(frame.array).pixels), is_open=not as_is)
        for track, sighting in wanted.get(frame.index, ()):
            square = sighting.face.square
            kept[track][sighting] = View(
                *photograph.around(square, 0.2 * square.side + 4), frame.index
            )
            if len(kept[track]) == len(waiting[track]):
                yield _subject(track, waiting.pop(track), kept.pop(track))
        if not waiting:
            return


def _subject(
    track: Track, chosen: list[Sighting], views: dict[Sighting, View[SolvedFrame]]
) -> Subject:
    best, *others = chosen
    burst = Burst(views[best])
    for view in (views[sighting] for sighting in others):
        burst.add(view.number, view.frame, hint=view.square)
    problem = burst.problem()
    frames, times = sorted(problem.observation.numbers), {s.index: round(s.time, 3) for s in chosen}
    first, last = track.sightings[0], track.sightings[-1]
    record = TrackRecord(
        first_frame=first.index,
        last_frame=last.index,
        start=round(first.time, 3),
        end=round(last.time, 3),
        sightings=len(track.sightings),
        pose_frame=best.index,
        times=[times[index] for index in frames],
    )
    return Subject(problem, best.face, frames=frames, track=record)
