"""Turn what a poor camera recorded into a 1024×1024 face of the same person.

import lineament

result = lineament.restore("far-away.jpg")
result.save("out")
"""

from importlib import import_module
from typing import TYPE_CHECKING

from lineament.errors import InputError, LineamentError, ModelError, SettingsError

if TYPE_CHECKING:
    from lineament.app.api import restore, restore_many, simulate
    from lineament.cameras.distant import DistantCamera
    from lineament.cameras.lensless import LenslessCamera
    from lineament.cameras.loading import lensless_camera, load_camera
    from lineament.cameras.masks import random_mask
    from lineament.methods.anchored import anchored
    from lineament.methods.method import Request, RestoredFace
    from lineament.methods.registry import register_method
    from lineament.physics import Sensor
    from lineament.pipeline.batch import Outcome
    from lineament.pipeline.outputs import Face
    from lineament.pipeline.record import Record, read_record
    from lineament.pipeline.restorer import Restorer
    from lineament.pipeline.result import Result
    from lineament.pipeline.settings import Settings
    from lineament.problems.observation import Observation
    from lineament.problems.problem import FaceProblem
    from lineament.problems.reconstruction import Reconstruction

__all__ = [
    "DistantCamera",
    "Face",
    "FaceProblem",
    "InputError",
    "LenslessCamera",
    "LineamentError",
    "ModelError",
    "Observation",
    "Outcome",
    "Reconstruction",
    "Record",
    "Request",
    "RestoredFace",
    "Restorer",
    "Result",
    "Sensor",
    "Settings",
    "SettingsError",
    "anchored",
    "lensless_camera",
    "load_camera",
    "random_mask",
    "read_record",
    "register_method",
    "restore",
    "restore_many",
    "simulate",
]

# These are imported on first use: torch takes a second to load, and `--help` does not need it.
_HOMES = {
    "app.api": ("restore", "restore_many", "simulate"),
    "cameras.distant": ("DistantCamera",),
    "cameras.lensless": ("LenslessCamera",),
    "cameras.loading": ("lensless_camera", "load_camera"),
    "cameras.masks": ("random_mask",),
    "methods.anchored": ("anchored",),
    "methods.method": ("Request", "RestoredFace"),
    "methods.registry": ("register_method",),
    "physics": ("Sensor",),
    "pipeline.batch": ("Outcome",),
    "pipeline.outputs": ("Face",),
    "pipeline.record": ("Record", "read_record"),
    "pipeline.restorer": ("Restorer",),
    "pipeline.result": ("Result",),
    "pipeline.settings": ("Settings",),
    "problems.observation": ("Observation",),
    "problems.problem": ("FaceProblem",),
    "problems.reconstruction": ("Reconstruction",),
}

if not TYPE_CHECKING:

    def __getattr__(name):
        if name in ("physics", "solvers"):
            return import_module(f"lineament.{name}")
        for home, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"lineament.{home}"), name)
        raise AttributeError(f"module 'lineament' has no attribute {name!r}")

    def __dir__():
        return __all__
