"""`lineament evaluate`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Exit, Option

from lineament.app import arguments as shared
from lineament.app.console import complain, say, track
from lineament.errors import InputError, SettingsError

if TYPE_CHECKING:
    from lineament.evaluation.summary import Row

_CONDITIONS = "paper,bright,dim,clean-44,clean-32,clean-16,cctv-44,burst-44"
_METHODS = "baseline,inferred,anchored"


def evaluate(
    faces: Annotated[Path, Argument(exists=True, help="A folder of sharp, FFHQ-framed faces.")],
    out: Annotated[
        Path | None,
        Option("--out", "-o", metavar="DIR", file_okay=False, help="Folder for evaluation.json."),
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
    from lineament import Restorer, Settings
    from lineament.evaluation import distance, optics
    from lineament.evaluation.baselines import PRIOR_FACES, FacePrior
    from lineament.evaluation.benchmark import Benchmark, Gallery, readable_faces
    from lineament.evaluation.conditions import condition, read_mask
    from lineament.evaluation.measures import Look
    from lineament.evaluation.summary import save_evaluation, summarise
    from lineament.files.listing import list_inputs
    from lineament.networks.recogniser import Recogniser

    if study and conditions:
        raise SettingsError("--study chooses its own conditions")
    if study == "distance":
        conditions, methods = ",".join(distance.CONDITIONS), methods or ",".join(distance.METHODS)
        gallery = gallery or [faces]
    mask = read_mask(psf)
    cameras = {name: condition(name, mask) for name in _split(conditions or _CONDITIONS)}
    if study == "masks":
        cameras, methods = optics.mask_conditions(), methods or "inferred"
    chosen = _split(methods or _METHODS)
    items = list_inputs([faces]).inputs[:limit]
    if not items:
        raise InputError(f"no pictures in {faces}")
    judge, spectrum, known = Recogniser(recogniser), None, None
    if "baseline" in chosen and (study == "masks" or cameras.keys() & {"bright", "dim"}):
        spectrum = FacePrior.of(readable_faces(list_inputs([prior or faces]).inputs[:PRIOR_FACES]))
    if gallery:
        known = Gallery(track(list_inputs(gallery).inputs, "Reading the gallery"), judge)
    settings = Settings(
        detail=detail, weights=weights, generator=generator, device=device, seed=seed
    )
    benchmark = Benchmark(
        cameras, chosen, Restorer(settings), judge, spectrum, known, Look() if look else None
    )

    scores, failed = [], False
    for index, item in enumerate(track(items, "Evaluating")):
        try:
            scores += list(benchmark.score(item, index))
        except InputError as error:
            failed = True
            complain(str(error))
    rows = summarise(scores)
    _print_table(_columns(rows))
    if study == "masks" and rows:
        _print_table(optics.mask_table(rows))
    if study == "masks" and rows and out:
        say(f"the plot is in {optics.plot_masks(rows, out / 'masks.png')}")
    if study == "distance" and rows:
        _print_table(distance.recognition_table(rows))
    if study == "distance" and rows and out:
        say(f"the plot is in {distance.plot_recognition(rows, out / 'distance.png')}")
        first = next(item.path for item in items if item.relative.as_posix() == scores[0].file)
        say(f"an example is in {distance.draw_example(benchmark, first, out / 'example.png')}")
    if out:
        say(f"every score is in {save_evaluation(benchmark, scores, out)}")
    if failed:
        raise Exit(1)


def _split(names: str) -> list[str]:
    return list(dict.fromkeys(names.replace(" ", "").split(",")))


def _columns(rows: list["Row"]) -> dict[str, list[str]]:
    def number(value: float | None, digits: int) -> str:
        return "" if value is None else f"{value:.{digits}f}"

    return {
        "Condition": [row.condition for row in rows],
        "Method": [row.method for row in rows],
        "Found": [f"{row.found}/{row.faces}" for row in rows],
        "Identity": [number(row.identity, 3) for row in rows],
        "± 95%": [number(row.identity_margin, 3) for row in rows],
        "PSNR": [number(row.psnr, 2) for row in rows],
        "Rank 1": [number(row.rank1, 2) for row in rows],
        "Sharpness": [" ".join(number(band, 2) for band in row.sharpness or ()) for row in rows],
        "Look": [number(row.look, 3) for row in rows],
        "Measured IPD": [number(row.measured_ipd, 1) for row in rows],
    }


def _print_table(columns: dict[str, list[str]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Table

    columns = {title: cells for title, cells in columns.items() if any(cells)}
    table = Table(*columns, box=box.SIMPLE_HEAD, pad_edge=False)
    for cells in zip(*columns.values(), strict=True):
        table.add_row(*cells)
    Console(width=130).print(table)
