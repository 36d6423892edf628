"""What an evaluation is asked to do, in a form from which any worker can build its models."""

from dataclasses import dataclass, replace
from pathlib import Path

from lineament.cameras.lensless import LenslessCamera
from lineament.evaluation.baselines import FacePrior
from lineament.evaluation.bench import Bench
from lineament.evaluation.benchmark import Benchmark
from lineament.evaluation.contenders import TEMPLATE_STAGES, Outside
from lineament.evaluation.measures import Look
from lineament.evaluation.shots import Condition
from lineament.evaluation.truths import Truths
from lineament.networks.recogniser import Recogniser
from lineament.options import Scaling
from lineament.pipeline.restorer import Restorer, networks_of
from lineament.pipeline.settings import Settings


@dataclass(frozen=True)
class BenchmarkSpec:
    conditions: dict[str, Condition | None]
    methods: list[str]
    settings: Settings
    judge: Path | None
    """None is the settings' recogniser."""
    judge_scaling: Scaling
    prior: FacePrior | None
    look: bool
    outside: list[Outside]
    aligned: bool
    unaligned: bool
    camera: LenslessCamera | None
    truths: Truths | None = None

    def build(self) -> Benchmark:
        networks = networks_of(self.settings)
        stages = set(self.methods) & {*TEMPLATE_STAGES}
        judge = Recogniser(self.judge, self.judge_scaling) if self.judge else networks.recogniser
        benchmark = Benchmark(
            self.conditions,
            self.methods,
            Restorer(self.settings, networks),
            judge,
            networks.recogniser if self.judge and (stages or self.settings.recogniser) else None,
            self.prior,
            Look() if self.look else None,
            self.outside,
            self.aligned,
            self.unaligned,
            self.camera,
            self.truths,
        )
        if any(isinstance(each, Bench) for each in self.conditions.values()):
            _ = networks.detector  # Without it, every face would fail alike.
        settings = replace(self.settings, method="template", texture=None)
        settings = replace(settings, detail=float(stages != {"enhanced"}))
        for camera in (self.camera, *(each and each.lensless for each in self.conditions.values())):
            if stages and camera:
                Restorer(settings, networks).prepare(camera)
        return benchmark
