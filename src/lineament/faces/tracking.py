"""Following each person through a video, by where they are heading and what they look like."""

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
_SAME, _SAME_PLACE = 0.42, 0.7
"""How unlike its earlier self a face may be after a gap: anywhere, and where it was expected."""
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
    change: float = _SAME_PLACE - _SAME
    """Between its last two looks. A head turns faster by degrees, but a cut comes at once."""
    _stride: int = 1

    def add(self, sighting: Sighting, look: Tensor) -> None:
        if len(self.sightings) % self._stride == 0:
            self.looks[len(self.sightings)] = look
        if len(self.looks) > _MOST_LOOKS:
            self._stride *= 2
            self.looks = {n: look for n, look in self.looks.items() if n % self._stride == 0}
        if self.sightings:
            self.change = float(distances(self.last_look[None], look[None]))
        self.sightings.append(sighting)
        self.last_look = look

    def expected(self, time: float) -> Square:
        earlier, last = self.sightings[-6:][0], self.sightings[-1]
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


def thumbnail(picture: Tensor, square: Square) -> Tensor:
    """The head in 16×16 colour pixels, as a vector that ignores exposure."""
    pixels = to_rgb(crop(picture, square.moved(0.03j, 0.66), 16)).flatten()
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
        near = [t for t in recent if time - t.sightings[-1].time < _COAST_SECONDS]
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
            expected = track.expected(time)
            in_place = (
                track in near and abs(expected.centre - face.square.centre) < 0.5 * expected.side
            )
            gap = index - track.sightings[-1].index
            limit = _SAME_PLACE if gap > 1 else _SAME + track.change
            if gap and face in looks and unlike < (limit if in_place else _SAME * (gap > 1)):
                track.add(Sighting(index, time, face), looks.pop(face))
        for face, look in looks.items():
            if any(same_face(face, other) for other in found):
                self.tracks.append(Track())
                self.tracks[-1].add(Sighting(index, time, face), look)
