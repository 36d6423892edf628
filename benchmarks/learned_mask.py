"""The mask that examples/learn_mask.py learns against a random one, at 40,000 electrons.

python benchmarks/learned_mask.py FACES JUDGE.onnx
"""

import sys
from pathlib import Path

import lineament
from lineament.evaluation.benchmark import Benchmark
from lineament.evaluation.shots import Masked
from lineament.evaluation.subjects import list_subjects
from lineament.evaluation.summary import summarise
from lineament.networks.recogniser import Recogniser

if __name__ == "__main__":
    sys.path.append(str(Path(__file__).parent.parent / "examples"))
    from learn_mask import ELECTRONS, learn

    masks = {"random": lineament.random_mask(256), "learned": learn()}
    choices = {"boundary": "circular", "gain": 1, "sensor": lineament.Sensor(ELECTRONS)}
    conditions = {k: Masked(lineament.lensless_camera(v, **choices)) for k, v in masks.items()}
    judge = Recogniser(Path(sys.argv[2]))
    benchmark = Benchmark(conditions, ["anchored"], lineament.Restorer(), judge, aligned=True)
    subjects = list_subjects(Path(sys.argv[1]), "", None)[:40]
    cases = [case for n, subject in enumerate(subjects) for case in benchmark.score(subject, n)]
    for row in summarise([case.scores[0] for case in cases]):
        print(f"{row.condition}: identity {row.identity:.3f}, {row.psnr:.1f} dB")
