"""The frames of one face, gathered one at a time. A photo is a burst of one."""

from collections.abc import Callable
from dataclasses import replace
from functools import cached_property

import torch

from lineament.faces.alignment import Square
from lineament.faces.registration import Reference, is_plausible, worths
from lineament.pixels import size_of
from lineament.problems.problem import FaceProblem, face_problem
from lineament.problems.solved import SolvedFrame, View

MAX_FRAMES = 256


class Burst:
    """One face. The view that it starts from gives the result its pose."""

    def __init__(self, first: View[SolvedFrame]) -> None:
        self._latest, self._gain = first.square, first.frame.exposure(first.square)
        if self._gain != 1:
            part, square = first.frame.around(first.square, first.square.side / 2)
            first = View(part.exposed(self._gain), square, first.number)
        self._first = first
        self._others: list[View[SolvedFrame]] = []

    @cached_property
    def _reference(self) -> Reference:
        return Reference(self._first.frame.picture, self._first.square)

    def add(
        self,
        number: int,
        frame: SolvedFrame,
        guesses: Callable[[Square], list[Square]] = lambda _: [],
        hint: Square | None = None,
    ) -> None:
        """Look for the face at `hint` or where it last was, and failing that at `guesses`."""
        start = hint or self._latest
        frame = frame if self._gain == 1 else frame.exposed(self._gain)
        match = self._reference.match(frame.picture, start)
        if not is_plausible(match):
            others = [self._reference.match(frame.picture, guess) for guess in guesses(start)]
            match = min([match, *others], key=lambda one: one.misfit)
        if not is_plausible(match):
            return
        self._latest = match.square
        part, square = frame.around(match.square, margin=4)
        view = View(part, square, number, match)
        # A repeated frame is no second look, and would pass its noise off as signal.
        earlier = self._first, *self._others
        if match.misfit > 1e-3 and not any(_repeats(view, other) for other in earlier):
            self._others.append(view)

    def problem(self) -> FaceProblem:
        """From every frame that fits."""
        first, others = self._first, self._others
        if hidden := first.frame.if_hidden(first.square):
            return face_problem([View(hidden, first.square, first.number)])
        if others:
            noise = first.frame.noise(
                first.square.moved(scale=0.7).window(size_of(first.frame.picture))
            )
            fits = self._reference.fitting([view.match for view in others if view.match], noise)
            others = [view for view, fit in zip(others, fits, strict=True) if fit]
        if not others:
            return face_problem([View(*first.frame.examined(first.square), first.number)])
        views = zip([first, *others], worths([v.match for v in others if v.match]), strict=True)
        return face_problem([replace(view, worth=worth) for view, worth in views])


def _repeats(*views: View[SolvedFrame]) -> bool:
    a, b = (
        view.frame.picture[:, *view.square.moved(scale=0.5).window(size_of(view.frame.picture))]
        for view in views
    )
    return torch.equal(a, b)
