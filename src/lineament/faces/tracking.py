"""Following each person through a video, by where they are heading and what they look like."""

import math
import statistics
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import torch
from torch import Tensor

from lineament.faces.alignment import Square, crop
from lineament.faces.landmarks import Detection, same_face
from lineament.pixels import to_rgb

_SEARCH_SECONDS = 0.5
_COAST_SECONDS = 1.5
"""For this long a hidden face is still looked for where it was heading."""
_FORGET_SECONDS = 20.0
_HELD = 0.3
"""The score that keeps a face that is already being followed."""
_SAME = 0.42
"""How unlike its earlier selves a face may be in the next frame, beyond its last change."""
_BUST = 1.3
_BUST_STEP, _BUST_DRIFT = 0.3, 0.75
"""While no face is seen: how much head and shoulders may change in a frame, and in all."""
_RETURN_SLACK, _RETURN_MOST = 0.04, 0.2
"""Who was out of view must be as like an earlier look as one frame is like the next. No two of
2,000 training faces are within 0.32."""
_MOST_LOOKS = 256


@dataclass(frozen=True, eq=False)
class Sighting:
    index: int
    time: float
    face: Detection


@dataclass(eq=False)
class Track:
    sightings: list[Sighting] = field(default_factory=list)
    looks: dict[int, Tensor] = field(default_factory=dict)
    """Thumbnails by place in `sightings`, thinned as the track grows."""
    last_look: Tensor = field(default_factory=lambda: torch.empty(0))
    changes: deque[float] = field(default_factory=lambda: deque(maxlen=16))
    """Between its latest looks. A head turns faster by degrees, but a cut comes at once."""
    in_view: bool = True
    """The head has been there ever since its last sighting, though no face may be seen in it."""
    _busts: list[Tensor] = field(default_factory=list)
    """At the last sighting and, if it has been missed since, in the latest frame."""
    _stride: int = 1

    def add(self, sighting: Sighting, look: Tensor, picture: Tensor) -> None:
        if len(self.sightings) % self._stride == 0:
            self.looks[len(self.sightings)] = look
        if len(self.looks) > _MOST_LOOKS:
            self._stride *= 2
            self.looks = {n: look for n, look in self.looks.items() if n % self._stride == 0}
        if self.in_view and len(self._busts) == 1:
            self.changes.append(float(distances(self.last_look[None], look[None])))
        self.sightings.append(sighting)
        self.last_look, self.in_view = look, True
        self._busts = [thumbnail(picture, sighting.face.square, _BUST)]

    def miss(self, picture: Tensor) -> None:
        """No face was seen in this frame."""
        bust = thumbnail(picture, self.sightings[-1].face.square, _BUST)
        drift, step = distances(torch.stack(self._busts), bust[None])[[0, -1], 0].tolist()
        self.in_view, self._busts[1:] = step < _BUST_STEP and drift < _BUST_DRIFT, [bust]

    def limit(self, time: float, square: Square) -> float:
        """How unlike a face there may be, and still be this person."""
        expected = self.expected(time)
        if self.in_view and abs(expected.centre - square.centre) < 0.5 * expected.side:
            return math.inf if self._busts[1:] else _SAME + (self.changes or [_BUST_STEP])[-1]
        return min(1.5 * statistics.median(self.changes or [0]) + _RETURN_SLACK, _RETURN_MOST)

    def expected(self, time: float) -> Square:
        earlier, last = self.sightings[-6:][0], self.sightings[-1]
        if self.in_view and self._busts[1:]:
            return last.face.square
        speed = (last.face.square.centre - earlier.face.square.centre) / max(
            last.time - earlier.time, 1e-3
        )
        return Square(
            last.face.square.centre + speed * min(time - last.time, _COAST_SECONDS),
            last.face.square.across,
        )

    def unlike(self, look: Tensor) -> float:
        """The distance to the nearest of its earlier looks."""
        return float(
            distances(torch.stack([*self.looks.values(), self.last_look]), look[None]).min()
        )


def thumbnail(picture: Tensor, square: Square, scale: float = 0.66) -> Tensor:
    """The head in 16×16 colour pixels, as a vector that ignores exposure."""
    pixels = to_rgb(crop(picture, square.moved(0.03j, scale), 16)).flatten()
    return (pixels - pixels.mean()) / (pixels.std() + 1e-3)


def distances(a: Tensor, b: Tensor) -> Tensor:
    """Between thumbnails: 0 for the same, about 1 for strangers."""
    return torch.cdist(a, b) / a.shape[1] ** 0.5


class Tracker:
    """Turns a stream of pictures into `tracks`.

    Args:
        search: Finds every face in a picture. It is slow, and runs twice a second.
        follow: Places the face near a square. It is quick, and runs on every picture.
    """

    def __init__(
        self,
        search: Callable[[Tensor], list[Detection]],
        follow: Callable[[Tensor, Square], Detection],
    ) -> None:
        self._search, self._follow = search, follow
        self._searched = -float("inf")
        self.tracks: list[Track] = []

    def update(
        self, index: int, time: float, picture: Tensor, given: Sequence[Detection] = ()
    ) -> None:
        """The `given` faces are known to be there, and each joins or starts a track."""
        recent = [t for t in self.tracks if time - t.sightings[-1].time < _FORGET_SECONDS]
        near = [t for t in recent if t.in_view or time - t.sightings[-1].time < _COAST_SECONDS]
        followed = (self._follow(picture, track.expected(time)) for track in near)
        faces = [face for face in followed if face.score > _HELD]
        found, candidates = [*given], [*given]
        if time - self._searched >= _SEARCH_SECONDS:
            self._searched = time
            found += self._search(picture)
        for face in faces + found:
            if not any(same_face(face, other) for other in candidates):
                candidates.append(face)

        looks = {face: thumbnail(picture, face.square) for face in candidates}
        pairs = [
            (track.unlike(looks[face]), track, face) for track in recent for face in candidates
        ]
        for unlike, track, face in sorted(pairs, key=lambda pair: pair[0]):
            is_free = face in looks and track.sightings[-1].index < index
            if is_free and unlike < track.limit(time, face.square):
                track.add(Sighting(index, time, face), looks.pop(face), picture)
        for track in recent:
            if track.in_view and track.sightings[-1].index < index:
                track.miss(picture)
        for face, look in looks.items():
            if any(same_face(face, other) for other in found):
                self.tracks.append(Track())
                self.tracks[-1].add(Sighting(index, time, face), look, picture)
