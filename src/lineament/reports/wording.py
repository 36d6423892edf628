"""A record's figures in plain words, for the report and the page."""

import math
from collections.abc import Iterator

from lineament.pipeline.record import CameraRecord, FaceRecord

_LEVELS = {
    "measured": "Shows only what the sensor measured.",
    "inferred": "Holds detail that a trained model inferred; none is synthesised.",
    "synthesised": "Holds inferred detail, and texture that a generator synthesised.",
}


def explain(face: FaceRecord) -> list[str]:
    lines = [
        face.verdict,
        f"The measurement supports {face.measured_ipd:.0f} pixels between the eyes.",
        _LEVELS[face.level],
        f"Seen through the camera, it lies {face.residual:.1f} times the noise from the capture.",
    ]
    if face.camera:
        lines.append(f"Undone: {', '.join(_undone(face.camera))}.")
    if face.track:
        lines.append(f"Seen from {face.track.start:.1f} s to {face.track.end:.1f} s.")
    if face.frames:
        lines.append(f"Made from {len(face.frames)} frame{'s' * (len(face.frames) > 1)}.")
    return lines


def _undone(camera: CameraRecord) -> Iterator[str]:
    if camera.half_width:
        yield "a recording at half the width"
    if camera.gain:
        yield f"an exposure {math.log2(camera.gain):.1f} stops too dark"
    if camera.zoom:
        yield f"a zoom of {camera.zoom:.1f} times"
    if camera.interlaced:
        yield "interlacing"
    if camera.motion_length is not None:
        kind = "curved smear" if camera.motion_bend else "smear"
        yield f"a {kind} of {camera.motion_length:.1f} pixels at {camera.motion_angle:.0f}°"
    if camera.defocus_radius is not None:
        yield f"a defocus of radius {camera.defocus_radius:.1f} pixels"
