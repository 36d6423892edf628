"""How far variants lie from each other, beside how far the result lies from the truth.

python benchmarks/variants.py FACES RECOGNISER.onnx
"""

import sys
from pathlib import Path

import numpy as np

import lineament
from lineament.evaluation.benchmark import at_size
from lineament.evaluation.conditions import condition
from lineament.files.pictures import read_face
from lineament.networks.recogniser import Recogniser
from lineament.pixels import from_array

CONDITIONS = "bright", "dim", "clean-44", "clean-32", "clean-16", "cctv-44", "burst-44"
COUNT = 16


def main(paths, recogniser):
    restorer = lineament.Restorer(lineament.Settings(variants=2))
    for name in CONDITIONS:
        distances = []
        for number, path in enumerate(paths):
            truth = read_face(path)
            shot = condition(name).shoot(truth, np.random.default_rng(number))
            result = restorer.restore(shot.frames, shot.camera, aligned=True, burst=True)
            for face in (face for face in result.faces if face.extras):
                own, first, second = (
                    recogniser.template(at_size(from_array(x.array), 256))
                    for x in (face, *face.extras.values())
                )
                distances.append((1 - own @ recogniser.template(truth), 1 - first @ second))
        print(
            name, "result to truth {:.2f}, between variants {:.2f}".format(*np.mean(distances, 0))
        )


if __name__ == "__main__":
    main(sorted(Path(sys.argv[1]).iterdir())[:COUNT], Recogniser(Path(sys.argv[2])))
