"""The footage of a picture, or of a burst of them."""

from collections.abc import Callable, Sequence
from functools import cache

import numpy as np

from lineament.errors import InputError
from lineament.faces.alignment import Square
from lineament.faces.finder import FaceFinder, Found
from lineament.faces.landmarks import Detection, distinct
from lineament.options import Pointer
from lineament.pipeline.footage import Footage, Subject
from lineament.pipeline.loading import (
    Camera,
    Loaded,
    Picture,
    hash_if_readable,
    joint_hash,
    load,
    naming,
)
from lineament.pipeline.record import InputRecord
from lineament.pipeline.scene import Scene
from lineament.pipeline.settings import Settings
from lineament.problems.burst import Burst
from lineament.problems.photograph import Photograph
from lineament.problems.solved import SolvedFrame, View
from lineament.progress import tell

_SEARCHES = 4
"""At most so many of a burst's other frames are searched for people."""


def read_stills(
    sources: Sequence[Picture],
    camera: Camera | None,
    settings: Settings,
    finder: FaceFinder,
    aligned: bool,
    boxes: Sequence[Pointer],
    burst: bool,
) -> Footage:
    """The faces are those of the first picture, and take its pose."""
    tell("Solving" if camera else "Reading")
    loaded = load(sources[0], camera, settings)
    frame, (height, width) = loaded.frame, loaded.frame.input_size
    tell("Finding faces")
    is_pointed_at = aligned or bool(boxes)
    is_free = not (aligned or sources[1:] or settings.smear)
    if is_free and isinstance(frame, Photograph) and frame.is_open:
        frame = frame.widened() if finder.is_half_width(frame.picture) else frame
    with naming(sources[0]):
        found, boxed = Found([]), dict[Detection, Pointer]()
        if boxes and not loaded.mismatch:
            found, boxed = pointed_at(finder, frame, boxes, settings.insist)
        elif not loaded.mismatch:
            found = _whole(finder, frame) if aligned else finder.find(frame.picture, frame.search)
        scene = None if aligned else Scene(frame, loaded.alpha, settings.scale)
    bursts = [Burst(View(frame, face.square)) for face in found.faces]
    hashes, faults, newcomers = _gather(
        bursts, loaded, sources[1:], lambda x: load(x, camera, settings), finder, is_pointed_at
    )

    def subject(face: Detection, views: Burst) -> Subject:
        problem = views.problem()
        return Subject(
            problem, face, boxed.get(face), problem.observation.numbers if burst else None
        )

    missed = len(boxes) - len(found.faces) if found.faces else 0
    return Footage(
        map(subject, found.faces[::-1], bursts[::-1]),
        InputRecord(
            sha256=joint_hash(hashes),
            width=width,
            height=height,
            frames=len(hashes),
            left_out_pixels=loaded.left_out,
            faults=faults,
        ),
        loaded.shown,
        found.finder,
        found.no_detector,
        scene,
        "" if found.faces else _why_faceless(frame, is_pointed_at),
        loaded.mismatch,
        [
            *loaded.remarks,
            *newcomers[:1],
            *[f"no face of its own in {missed} of {len(boxes)} boxes"] * (missed > 0),
        ],
        loaded.solution,
        loaded.light,
    )


def _whole(finder: FaceFinder, frame: SolvedFrame) -> Found:
    height, width = frame.input_size
    if abs(height - width) > 0.02 * width + 1:
        raise InputError(f"an aligned face is square, but this is {width}×{height}")
    return Found(finder.whole(frame.picture))


def pointed_at(
    finder: FaceFinder, frame: SolvedFrame, boxes: Sequence[Pointer], insist: bool
) -> tuple[Found, dict[Detection, Pointer]]:
    """The faces that the user means, and which box led to each."""
    boxed: dict[Detection, Pointer] = {}
    scale = np.array([2 if frame.findings.half_width else 1, 1]) / frame.binning
    for box in boxes:
        own = tuple((np.reshape(box, (-1, 2)) * scale).ravel().tolist())
        if len(own) == 6:
            boxed[finder.at(frame.picture, own)] = box
        else:
            boxed |= dict.fromkeys(finder.within(frame.picture, own, insist), box)
    return Found(sorted(distinct(list(boxed)), key=lambda face: -face.square.side)), boxed


def _gather(
    bursts: list[Burst],
    first: Loaded,
    rest: Sequence[Picture],
    load_one: Callable[[Picture], Loaded],
    finder: FaceFinder,
    is_pointed_at: bool,
) -> tuple[list[str], list[str], list[str]]:
    """Show the other frames to each burst.

    Gives all the hashes, what could not be read, and remarks on people whom the first frame lacks.
    """
    hashes, faults, newcomers = [first.sha256], [], []
    searched = () if is_pointed_at else range(len(rest), 0, -(len(rest) // _SEARCHES + 1))
    for number, source in enumerate(rest, 1):
        tell(f"Registering frame {number + 1} of {len(rest) + 1}")
        digest = hash_if_readable(source)
        if not (digest and digest in hashes):
            try:
                loaded = load_one(source)
            except InputError as error:
                faults.append(str(error))
            else:
                digest, guesses = loaded.sha256, _guesses(finder, loaded.frame)
                for burst in bursts if digest not in hashes and not loaded.mismatch else ():
                    burst.add(number, loaded.frame, guesses)
                frame = loaded.frame
                seen = finder.find(frame.picture, frame.search).faces if number in searched else []
                if len(seen) > len(bursts):
                    newcomers.append(
                        f"frame {number + 1} shows someone who was not found in the first, and is"
                        " left out; put that frame first to restore them"
                    )
        hashes.append(digest)
    return hashes, faults, newcomers


def _guesses(finder: FaceFinder, frame: SolvedFrame) -> Callable[[Square], list[Square]]:
    """Where a face that has moved far may be. The frame is searched once at most."""
    search = cache(lambda: [face.square for face in finder.survey(frame.picture)])

    def nearest(last: Square) -> list[Square]:
        found = sorted(search(), key=lambda square: abs(square.centre - last.centre))
        return [finder.follow(frame.picture, last).square, *found[:3]]

    return nearest


def _why_faceless(frame: SolvedFrame, is_pointed_at: bool) -> str:
    picture = frame.picture[:, ::2, ::2]
    if (picture.amax((1, 2)) - picture.amin((1, 2))).max() < 2 / 255:
        return "no face: the picture is blank"
    text = "no face: nothing there looks like one" if is_pointed_at else "no face was found"
    return f"{text}; {doubt}" if (doubt := frame.doubt) else text
