"""The restored video: every face in every frame, held still wherever the camera saw no change."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace

import torch
from torch import Tensor

from lineament.faces.alignment import Square
from lineament.faces.tracking import Track
from lineament.files.pictures import read_picture
from lineament.files.video import VideoFrame
from lineament.methods.method import RestoredFace
from lineament.networks.refiner import SIZE
from lineament.pipeline.scene import Scene
from lineament.pixels import blur, resize, to_grey, to_rgb
from lineament.problems.photograph import Photograph
from lineament.problems.problem import FULL, FaceProblem, face_problem
from lineament.problems.solved import View
from lineament.progress import tell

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

    def __init__(self, method: Callable[[FaceProblem], RestoredFace]) -> None:
        self._method = method
        self._held: tuple[Square, Tensor, Tensor] | None = None

    def restore(self, photograph: Photograph, square: Square) -> tuple[Tensor, Square]:
        if self._held:
            before = self._held[0]
            moved = abs(square.centre - before.centre) + abs(square.across - before.across) / 2
            square = before if moved < _STILL * square.side else square
        problem = face_problem([View(photograph, square)])
        pixel = SIZE / min(square.side, 96)
        seen = blur(to_grey(problem.measured), 0.7 * pixel)
        if self._held is None:
            self._held = square, seen, to_rgb(self._method(problem).pixels)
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
            fresh = to_rgb(self._method(problem).pixels)
            shown = torch.lerp(shown, fresh, resize(renew, (FULL, FULL)).clamp(0, 1))
            last_seen = torch.lerp(last_seen, seen, renew)
        self._held = square, last_seen, shown
        return shown, square


def restored_frames(
    video: Iterable[VideoFrame],
    tracks: list[Track],
    method: Callable[[FaceProblem], RestoredFace],
    scale: int,
) -> Iterator[VideoFrame]:
    in_frame: dict[int, list[tuple[Track, Square]]] = defaultdict(list)
    for track in tracks:
        for sighting in track.sightings:
            in_frame[sighting.index].append((track, sighting.face.square))
    steady: dict[Track, _SteadyFace] = {}
    for frame in video:
        tell(f"Restoring frame {frame.index + 1}")
        photograph = Photograph.of(to_rgb(read_picture(frame.array).pixels))
        scene = Scene(photograph, None, scale)
        present = sorted(in_frame.pop(frame.index, []), key=lambda entry: entry[1].side)
        steady = {track: steady.get(track) or _SteadyFace(method) for track, _ in present}
        for track, square in present:
            scene.put(*steady[track].restore(photograph, square))
        yield replace(frame, array=scene.array())
