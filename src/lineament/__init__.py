"""Turn what a poor camera recorded into a 1024×1024 face of the same person.

import lineament

result = lineament.restore("far-away.jpg")
result.save("out")
"""

from importlib import import_module
from typing import TYPE_CHECKING

from lineament.errors import InputError, LineamentError, ModelError, SettingsError

if TYPE_CHECKING:
    from lineament.app.api import restore, simulate
    from lineament.cameras.distant import DistantCamera
    from lineament.cameras.lensless import LenslessCamera, lensless_camera
    from lineament.cameras.loading import load_camera
    from lineament.cameras.masks import random_mask
    from lineament.cameras.sensor import Sensor
    from lineament.pipeline.record import Record, read_record
    from lineament.pipeline.restorer import Restorer
    from lineament.pipeline.result import Face, Result
    from lineament.pipeline.settings import Settings

__all__ = [
    "DistantCamera",
    "Face",
    "InputError",
    "LenslessCamera",
    "LineamentError",
    "ModelError",
    "Record",
    "Restorer",
    "Result",
    "Sensor",
    "Settings",
    "SettingsError",
    "lensless_camera",
    "load_camera",
    "random_mask",
    "read_record",
    "restore",
    "simulate",
]

# These are imported on first use: torch takes a second to load, and `--help` does not need it.
_HOMES = {
    "app.api": ("restore", "simulate"),
    "cameras.distant": ("DistantCamera",),
    "cameras.lensless": ("LenslessCamera", "lensless_camera"),
    "cameras.loading": ("load_camera",),
    "cameras.masks": ("random_mask",),
    "cameras.sensor": ("Sensor",),
    "pipeline.record": ("Record", "read_record"),
    "pipeline.restorer": ("Restorer",),
    "pipeline.result": ("Face", "Result"),
    "pipeline.settings": ("Settings",),
}

if not TYPE_CHECKING:

    def __getattr__(name):
        for home, names in _HOMES.items():
            if name in names:
                return getattr(import_module(f"lineament.{home}"), name)
        raise AttributeError(f"module 'lineament' has no attribute {name!r}")

    def __dir__():
        return __all__
