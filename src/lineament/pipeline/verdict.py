"""Why a face is not reliable. Thresholds come from training faces; see docs/methods.md."""

from lineament.cameras.distant import DistantCamera
from lineament.faces.alignment import EYE_SPAN
from lineament.faces.finder import PLAUSIBLE
from lineament.faces.landmarks import Detection
from lineament.options import Reason
from lineament.problems.problem import FaceProblem

RELIABLE_IPD = 7.5
_PLAIN_FACE = 0.95
_TURNED, _NARROW = 0.55, 0.6
"""The nose's offset over the eyes' span; and that span over their height above the mouth."""
_FEATURES, _WITHIN = (slice(27, 50), slice(21, 43)), 0.95
_STRAYS = 3.0
_SPARE_PIXELS = 1.15
_COARSE_JPEG = 75


def doubts(problem: FaceProblem, face: Detection) -> list[Reason]:
    """What is known before any method has run."""
    if problem.first.frame.findings.hidden:
        return ["hidden"]
    if face.score <= PLAUSIBLE:
        return ["no_face"]
    left, right, nose, *corners = face.points @ (1, 1j)
    eyes, span, inside = (left + right) / 2, right - left + 1e-9, problem.inside_at(64)
    is_turned = abs(((nose - eyes) / span).real) > _TURNED
    is_turned |= abs(span) < _NARROW * abs(sum(corners) / 2 - eyes)
    is_cut_off = inside is not None and bool(inside[:, *_FEATURES].mean() < _WITHIN)
    found: dict[Reason, bool] = {
        "pose": is_turned,
        "cut_off": is_cut_off,
        "covered": face.score < _PLAIN_FACE and not (is_turned or is_cut_off),
    }
    return [reason for reason, holds in found.items() if holds]


def shortfalls(problem: FaceProblem, measured_ipd: float, residual: float) -> list[Reason]:
    """What shows in the result: too little signal, with its causes, or a poor fit."""
    # Resampling and unknown coding leave a residual even of the measured face, if it is contrasty.
    is_astray = residual > _STRAYS and residual > _STRAYS * problem.residual(problem.measured_full)
    strays: list[Reason] = ["disagreement"] if is_astray else []
    if measured_ipd >= RELIABLE_IPD:
        return strays
    camera, findings = problem.observation.camera, problem.first.frame.findings
    is_photo = isinstance(camera, DistantCamera)
    causes: dict[Reason, bool] = {
        "few_pixels": problem.estimate.pixels_across * EYE_SPAN < _SPARE_PIXELS * RELIABLE_IPD,
        "darkness": findings.gain > 1 or problem.refiner_input[1] > 1.5 or not is_photo,
        "coding": isinstance(camera, DistantCamera) and (camera.jpeg or 100) <= _COARSE_JPEG,
    }
    causes["blur"] = findings.smear is not None or not any(causes.values())
    return [reason for reason, holds in causes.items() if holds] + strays
