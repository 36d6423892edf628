"""A record's figures in plain words, for the report and the page."""

from lineament.pipeline.record import FaceRecord

_AGREES = 1.6
_LEVELS = {
    "measured": "Shows only what the sensor measured.",
    "inferred": "Holds detail that a trained model inferred; none is synthesised.",
    "synthesised": "Holds inferred detail, and texture that a generator synthesised.",
}


def explain(face: FaceRecord) -> list[str]:
    support = f"The measurement supports {face.measured_ipd:.0f} pixels between the eyes"
    fit = "agrees with" if face.residual < _AGREES else "strays from"
    lines = [
        f"{support}." if face.reliable else f"Not reliable: {support.lower()}, which is too few.",
        _LEVELS[face.level],
        f"Seen through the camera, it {fit} the capture ({face.residual:.1f} times the noise).",
    ]
    if face.track:
        lines.append(f"Seen from {face.track.start:.1f} s to {face.track.end:.1f} s.")
    if face.frames:
        lines.append(f"Made from {len(face.frames)} frame{'s' * (len(face.frames) > 1)}.")
    return lines
