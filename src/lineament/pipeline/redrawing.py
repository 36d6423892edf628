"""The restored video: every face in every frame, held still wherever the camera saw no change."""

from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from dataclasses import replace

import torch
from torch import Tensor

from lineament.faces.alignment import Square, crop
from lineament.faces.landmarks import Detection
from lineament.faces.tracking import Track
from lineament.files.pictures import read_picture
from lineament.files.video import VideoFrame
from lineament.networks.refiner import SIZE
from lineament.pipeline.footage import Restore
from lineament.pipeline.scene import Scene
from lineament.pixels import blur, resize, to_grey, to_rgb
from lineament.problems.burst import Burst
from lineament.problems.photograph import Photograph
from lineament.problems.problem import FULL
from lineament.problems.solved import SolvedFrame, View
from lineament.progress import tell

_NEIGHBOURS = 3
"""So many frames on each side are fused into a face that is redrawn."""
_STILL = 0.04
"""The square stays put until the face has moved by this share of it."""
_MOVING = 0.06
"""With this share of the square changed, all of it is redrawn."""
_BRISK = 6 / 255
"""A mean change of this much is followed at once, as is a blink of four times as much."""
_QUIET = (1.5 / 255, 7 / 255)
"""The range of the largest change that may count as noise."""


class _SteadyFace:
    """One person. Restoring each frame afresh would redraw every pore, so only what changed is."""

    def __init__(self, method: Restore) -> None:
        self._method = method
        self._held: tuple[Square, Tensor, Tensor] | None = None

    def restore(
        self, photograph: Photograph, face: Detection, neighbours: Iterable[View[SolvedFrame]]
    ) -> tuple[Tensor, Square]:
        square = face.square
        if self._held:
            before = self._held[0]
            moved = abs(square.centre - before.centre) + abs(square.across - before.across) / 2
            square = before if moved < _STILL * square.side else square
        first = View[SolvedFrame](photograph, square)

        def draw() -> Tensor:
            burst = Burst(first)
            for view in neighbours:
                burst.add(view.number, view.frame, hint=view.square)
            return to_rgb(self._method(burst.problem(), face).pixels)

        pixel = SIZE / min(square.side, 96)
        seen = blur(to_grey(crop(photograph.picture, square, SIZE)), 0.7 * pixel)
        if self._held is None:
            self._held = square, seen, draw()
            return self._held[2], square

        _, last_seen, shown = self._held
        change = (seen - last_seen).abs()
        quiet = (5 * change.median()).clamp(*_QUIET)
        renew = (blur((change / quiet - 1).clamp(0, 1), pixel) * 3).clamp(0, 1)
        if renew.mean() > _MOVING:  # Patches kept from another pose would show as smears.
            renew = torch.ones_like(renew)
        if renew.max() > 0.3:
            # A slight change fades in over a few frames, or each redrawing would be a jump.
            renew *= change.mean().maximum(blur(change, pixel) / 4).div(_BRISK).clamp(0.3, 1)
            shown = torch.lerp(shown, draw(), resize(renew, (FULL, FULL)).clamp(0, 1))
            last_seen = torch.lerp(last_seen, seen, renew)
        self._held = square, last_seen, shown
        return shown, square


def restored_frames(
    video: Iterable[VideoFrame],
    tracks: list[Track],
    method: Restore,
    scale: int,
) -> Iterator[VideoFrame]:
    in_frame: dict[int, list[tuple[Track, Detection]]] = defaultdict(list)
    for track in tracks:
        for sighting in track.sightings:
            in_frame[sighting.index].append((track, sighting.face))
    steady: dict[Track, _SteadyFace] = {}
    views: dict[int, dict[Track, View[SolvedFrame]]] = {}

    def read(frame: VideoFrame) -> tuple[VideoFrame, Photograph]:
        photograph = Photograph.of(to_rgb(read_picture(frame.array).pixels))
        views[frame.index] = {
            track: View(*photograph.around(face.square, 0.2 * face.square.side + 4), frame.index)
            for track, face in in_frame.get(frame.index, ())
        }
        views.pop(frame.index - 2 * _NEIGHBOURS - 1, None)
        return frame, photograph

    for frame, photograph in _delayed(map(read, video), _NEIGHBOURS):
        tell(f"Restoring frame {frame.index + 1}")
        scene = Scene(photograph, None, scale)
        present = sorted(in_frame.pop(frame.index, []), key=lambda entry: entry[1].square.side)
        steady = {track: steady.get(track) or _SteadyFace(method) for track, _ in present}
        for track, face in present:
            others = [
                seen[track] for n, seen in views.items() if n != frame.index and track in seen
            ]
            scene.put(*steady[track].restore(photograph, face, others))
        yield replace(frame, array=scene.array())


def _delayed[Item](items: Iterable[Item], count: int) -> Iterator[Item]:
    """Each comes only once so many more have been made."""
    waiting: deque[Item] = deque()
    for item in items:
        waiting.append(item)
        if len(waiting) > count:
            yield waiting.popleft()
    yield from waiting
