"""`lineament evaluate`."""

from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option

from lineament.app import arguments as shared
from lineament.app.console import complain, say, track
from lineament.errors import InputError, SettingsError

_CONDITIONS = "paper,bright,dim,clean-44,clean-32,clean-16,cctv-44,burst-44"
_METHODS = "baseline,inferred,anchored"


def evaluate(
    faces: Annotated[Path, Argument(exists=True, help="A folder of sharp, FFHQ-framed faces.")],
    out: Annotated[
        Path | None,
        Option("--out", "-o", metavar="DIR", file_okay=False, help="Folder for the report."),
    ] = None,
    conditions: Annotated[
        str | None,
        Option(
            help="From paper, bright, dim, clean-N, cctv-N and burst-N, with commas between.",
            show_default=_CONDITIONS,
        ),
    ] = None,
    methods: Annotated[
        str | None,
        Option(
            help="From baseline, correlation, linear, uhsr, inferred and anchored.",
            show_default=_METHODS,
        ),
    ] = None,
    study: Annotated[
        Literal["distance", "masks"] | None,
        Option(
            help="Recognition against the pixels between the eyes, or identity by mask and light."
        ),
    ] = None,
    recogniser: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="The judge: an ArcFace ONNX file.",
            show_default="SFace",
            rich_help_panel=shared.MODELS,
        ),
    ] = None,
    psf: Annotated[
        Path | None,
        Option(exists=True, metavar="FILE", help="A 256×256 mask.", show_default="the benchmark's"),
    ] = None,
    prior: Annotated[
        Path | None,
        Option(
            exists=True,
            metavar="DIR",
            help="Faces whose spectrum the Wiener baseline is told.",
            show_default="the faces under test, which flatters it",
        ),
    ] = None,
    gallery: Annotated[
        list[Path] | None,
        Option(
            exists=True,
            metavar="DIR",
            help="Known faces, for rank 1; people match by name. May be repeated.",
        ),
    ] = None,
    look: Annotated[
        bool, Option("--look", help="Add the look measure, for 1024-pixel faces.")
    ] = False,
    limit: Annotated[int | None, Option(min=1, help="Use only the first so many faces.")] = None,
    detail: shared.Detail = 1.0,
    weights: shared.Weights = None,
    generator: shared.GeneratorFile = None,
    device: shared.Device = "auto",
    seed: shared.Seed = 0,
) -> None:
    """Degrade sharp faces, restore them, and score identity, PSNR, rank 1, sharpness and look."""
    if study and conditions:
        raise SettingsError("--study chooses its own conditions")

    from lineament import Restorer, Settings
    from lineament.evaluation.baselines import PRIOR_FACES, FacePrior
    from lineament.evaluation.benchmark import Benchmark, Gallery, readable_faces
    from lineament.evaluation.conditions import condition, has_noisy_mask, read_mask
    from lineament.evaluation.measures import Look
    from lineament.evaluation.studies import STUDIES
    from lineament.evaluation.summary import columns, save_evaluation, summarise
    from lineament.files.listing import list_inputs
    from lineament.networks.recogniser import Recogniser
    from lineament.reports.benchmark import report_benchmark, save_example

    plan, mask = STUDIES.get(study or ""), read_mask(psf)
    names = _split(conditions or _CONDITIONS)
    cameras = plan.conditions() if plan else {name: condition(name, mask) for name in names}
    chosen = plan.methods if plan and not methods else _split(methods or _METHODS)
    items = list_inputs([faces]).inputs[:limit]
    if not items:
        raise InputError(f"no pictures in {faces}")
    judge, spectrum, known = Recogniser(recogniser), None, None
    if "baseline" in chosen and any(map(has_noisy_mask, cameras.values())):
        spectrum = FacePrior.of(readable_faces(list_inputs([prior or faces]).inputs[:PRIOR_FACES]))
    if gallery or (plan and plan.needs_gallery):
        known = Gallery(track(list_inputs(gallery or [faces]).inputs, "Reading the gallery"), judge)
    settings = Settings(
        detail=detail, weights=weights, generator=generator, device=device, seed=seed
    )
    benchmark = Benchmark(
        cameras, chosen, Restorer(settings), judge, spectrum, known, Look() if look else None
    )

    scores, failures, scored = [], [], []
    for index, item in enumerate(track(items, "Evaluating")):
        try:
            for case in benchmark.score(item, index):
                scores += case.scores
                if out:
                    save_example(out, item.relative.as_posix(), case.condition, case.pictures)
            scored.append(item.path)
        except InputError as error:
            failures.append(str(error))
            complain(str(error))
    rows = summarise(scores)
    tables = [columns(rows), *([plan.table(rows)] if plan else [])] if rows else []
    for table in tables:
        _print_table(table)
    if out:
        plots = plan.plots(benchmark, rows, scored[0], out) if plan and rows else []
        say(f"every score is in {save_evaluation(benchmark, scores, out)}")
        say(f"the pictures are in {report_benchmark(out, tables, plots, scores, failures)}")
    if failures:
        raise Exit(1)


def _split(names: str) -> list[str]:
    return list(dict.fromkeys(names.replace(" ", "").split(",")))


def _print_table(columns: dict[str, list[str]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    table = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False)
    for cells in zip(*columns.values(), strict=True):
        table.add_row(*cells)
    Console(width=130).print(table)
