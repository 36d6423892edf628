"""`lineament evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Exit, Option

from lineament.app import arguments as shared
from lineament.app.console import complain, print_table, say, track
from lineament.app.lens import CameraOptions
from lineament.errors import SettingsError
from lineament.options import Scaling

if TYPE_CHECKING:
    from lineament.evaluation.run import Evaluation
    from lineament.evaluation.spec import BenchmarkSpec
    from lineament.evaluation.studies import Study

_CONDITIONS = "simulated"
_METHODS = "baseline,inferred,anchored"
_SOLVERS = "wiener,admm,fista,anchored"
_WHO = "Who is compared with whom"


def evaluate(
    faces: Annotated[
        list[Path],
        Argument(
            exists=True,
            metavar="FACES...",
            help="Folders of sharp faces, each a data set. Subfolders are people.",
        ),
    ],
    out: Annotated[
        Path | None,
        Option("--out", "-o", metavar="DIR", file_okay=False, help="Folder for the report."),
    ] = None,
    conditions: Annotated[
        str | None,
        Option(
            help="With commas between: simulated, field or bench for all of a kind; or such as dim,"
            " cctv-44, motion-64 and room.",
            show_default=_CONDITIONS,
        ),
    ] = None,
    methods: Annotated[
        str | None,
        Option(
            help="From baseline, linear, uhsr, inferred, anchored; wiener, admm, fista;"
            " correlation, enhanced, mapped and template; or your own, also as FILE.py:NAME.",
            show_default=_METHODS,
        ),
    ] = None,
    study: Annotated[
        Literal["paper", "distance", "masks"] | None,
        Option(help="The coded aperture paper's results; recognition by distance; or masks."),
    ] = None,
    real: Annotated[
        bool,
        Option(
            "--real", help="FACES are real pictures, videos or captures: restore them as they are."
        ),
    ] = False,
    truths: Annotated[
        Path | None,
        Option(
            exists=True,
            file_okay=False,
            metavar="DIR",
            help="What real captures showed, by name. Each solver's scene is scored against it.",
            rich_help_panel=shared.LENSLESS,
        ),
    ] = None,
    results: Annotated[
        list[str] | None,
        Option(metavar="NAME=DIR", help="Also score another tool's results. May be repeated."),
    ] = None,
    aligned: Annotated[
        bool, Option("--aligned", help="Every picture is FFHQ-framed; do not check.")
    ] = False,
    unaligned: shared.Unaligned = False,
    look: Annotated[
        bool, Option("--look", help="Add the look measure, for 1024-pixel faces.")
    ] = False,
    limit: Annotated[
        int | None, Option(min=1, help="Use only the first so many faces of each set, or pairs.")
    ] = None,
    gallery: Annotated[
        list[Path] | None,
        Option(
            exists=True,
            metavar="DIR",
            help="Known faces; people match by name. May be repeated.",
            show_default="the set's other pictures",
            rich_help_panel=_WHO,
        ),
    ] = None,
    pairs: Annotated[
        Path | None,
        Option(
            exists=True,
            dir_okay=False,
            metavar="FILE",
            help="Only these pairs, as in LFW's pairs.txt.",
            rich_help_panel=_WHO,
        ),
    ] = None,
    both: Annotated[
        bool,
        Option(
            "--both",
            help="Degrade and restore both sides of each comparison.",
            rich_help_panel=_WHO,
        ),
    ] = False,
    psf: Annotated[
        Path | None,
        Option(
            exists=True,
            metavar="FILE",
            help="A mask of 256×256, or 320×240 for the bench; with --real, the camera's PSF.",
            show_default="the benchmark's",
            rich_help_panel=shared.LENSLESS,
        ),
    ] = None,
    camera: shared.CameraFile = None,
    prior: Annotated[
        Path | None,
        Option(
            exists=True,
            metavar="DIR",
            help="Faces whose spectrum the Wiener baseline is told.",
            show_default="the faces under test, which flatters it",
            rich_help_panel=shared.LENSLESS,
        ),
    ] = None,
    recogniser: shared.RecogniserFile = None,
    scaling: shared.ScalingOption = "auto",
    judge: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Another recogniser, to score with.",
            show_default="--recogniser",
            rich_help_panel=shared.MODELS,
        ),
    ] = None,
    judge_scaling: Annotated[
        Scaling, Option(help="As --scaling.", rich_help_panel=shared.MODELS)
    ] = "auto",
    detail: shared.Detail = 1.0,
    weights: shared.Weights = None,
    generator: shared.GeneratorFile = None,
    texture: shared.TextureFile = None,
    ray: shared.Ray = None,
    device: shared.Device = "auto",
    seed: shared.Seed = 0,
) -> None:
    """Degrade sharp faces, restore them, and score fidelity, recognition and fairness."""
    real = real or bool(truths)
    for clash, message in (
        (study and conditions, "--study chooses its own conditions"),
        (
            real and (study or conditions or unaligned),
            "--real degrades nothing, so it takes no conditions",
        ),
        (camera and (study or psf), "--camera excludes --study and --psf"),
        (truths and not (psf or camera), "--truths needs --psf or --camera"),
        (truths and (results or aligned), "--truths excludes --results and --aligned"),
        (gallery and (pairs or both), "--gallery excludes --pairs and --both"),
        (faces[1:] and (pairs or study in ("distance", "masks")), "this takes one folder of faces"),
    ):
        if clash:
            raise SettingsError(message)

    from lineament import Settings
    from lineament.evaluation.baselines import PRIOR_FACES, FacePrior
    from lineament.evaluation.benchmark import REAL, readable_faces
    from lineament.evaluation.conditions import GROUPS, condition, needs_prior, read_mask, through
    from lineament.evaluation.contenders import TEXTURED, Outside
    from lineament.evaluation.export import claim
    from lineament.evaluation.run import Evaluation, gather_sets
    from lineament.evaluation.shots import Condition
    from lineament.evaluation.spec import BenchmarkSpec
    from lineament.evaluation.studies import STUDIES
    from lineament.evaluation.truths import Truths
    from lineament.files.listing import list_inputs
    from lineament.physics import Separable

    plan, lens = STUDIES.get(study or ""), CameraOptions(psf if real else None, camera)
    planned: dict[str, Condition | None] = {REAL: None}
    loaded = lens.load()
    if loaded and not real:
        grounds = _split(conditions or ("dark,room" if loaded.room_size else "dark"))
        planned = {name: through(loaded, name) for name in grounds}
    elif not real:
        mask, names = (
            read_mask(psf),
            _split(",".join(GROUPS.get(n, n) for n in _split(conditions or _CONDITIONS))),
        )
        planned = {**plan.conditions(mask)} if plan else {n: condition(n, mask) for n in names}
    usual = _METHODS
    if truths and loaded:
        usual = "linear,anchored" if isinstance(loaded.psf, Separable) else _SOLVERS
    chosen = plan.methods if plan and not methods else _split(methods or usual)
    chosen = [*dict.fromkeys([*chosen, *TEXTURED * bool(texture)])]
    if not texture and {*chosen} & {*TEXTURED}:
        raise SettingsError(f"the methods {' and '.join(TEXTURED)} need --texture")
    spectrum = None
    if not real and "baseline" in chosen and any(map(needs_prior, planned.values())):
        items = list_inputs([prior] if prior else faces).inputs[:PRIOR_FACES]
        spectrum = FacePrior.of(readable_faces(items))
    if out:
        claim(out)
    settings = Settings(
        detail=detail,
        weights=weights,
        generator=generator,
        texture=texture,
        recogniser=recogniser,
        scaling=scaling,
        device=device,
        seed=seed,
    )
    outside = [Outside.parse(text) for text in results or ()]
    spec = BenchmarkSpec(
        planned,
        chosen,
        settings,
        judge,
        judge_scaling,
        spectrum,
        look,
        outside,
        aligned,
        unaligned,
        loaded if real else None,
        Truths.of(truths, any(map(truths.samefile, faces))) if truths else None,
    )
    (benchmark,) = (spec.build() for _ in track([spec], "Loading the models"))
    known = gallery or (faces if plan and plan.needs_gallery and not pairs else [])
    sets = gather_sets(benchmark, faces, known, pairs, both, limit, lens.own_files())
    _run(Evaluation(benchmark, sets), spec, plan, ray, out)


def _run(
    evaluation: "Evaluation",
    spec: "BenchmarkSpec",
    study: "Study | None",
    ray: str | None,
    out: Path | None,
) -> None:
    from lineament.pipeline.cluster import Cluster
    from lineament.pipeline.workers import Threads
    from lineament.reports.benchmark import Findings, save_example

    benchmark, faces = evaluation.benchmark, sum(len(each.probes) for each in evaluation.sets)
    workers = (
        Cluster(ray, spec.build, spec.settings.device)
        if ray
        else Threads(benchmark, benchmark.restorer.networks.device, faces)
    )
    for subject, case in evaluation.run(workers, track, complain):
        if out:
            save_example(out, subject, case)
    findings = Findings(evaluation, study)
    for table in findings.tables:
        print_table(table.title, table.columns)
    if out:
        record, report = findings.save(out)
        say(f"every score is in {record}, and in the CSV files beside it")
        say(f"the pictures are in {report}")
    if evaluation.failures:
        raise Exit(1)


def _split(names: str) -> list[str]:
    return list(dict.fromkeys(name.strip() for name in names.split(",")))
