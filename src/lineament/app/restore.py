"""`lineament restore`."""

import contextlib
from collections.abc import Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, cast

from typer import Argument, Exit, Option

from lineament.app import arguments as shared
from lineament.app.arguments import LENSLESS
from lineament.app.console import complain, say, track
from lineament.app.lens import CameraOptions
from lineament.errors import InputError, SettingsError
from lineament.options import Bayer, Finder, LightFormat, Pointer, Solver, as_boxes

if TYPE_CHECKING:
    from lineament.physics.smears import Smear
    from lineament.pipeline.batch import Outcome

_VIDEO = "Videos"


def restore(
    inputs: Annotated[
        list[Path],
        Argument(metavar="INPUT...", readable=False, help="Pictures, captures, videos or folders."),
    ],
    out: shared.Out,
    method: Annotated[
        str,
        Option(
            metavar="NAME",
            help="anchored; the papers' template or uhsr; linear, the measurement alone; or your"
            " own, also as FILE.py:NAME.",
        ),
    ] = "anchored",
    detail: shared.Detail = 1.0,
    aligned: Annotated[
        bool, Option("--aligned", help="Each picture is one FFHQ-framed face.")
    ] = False,
    box: Annotated[
        list[str] | None,
        Option(
            metavar="X,Y,W,H",
            help="Restore the face here, and add it to the earlier result. May be repeated.",
        ),
    ] = None,
    insist: Annotated[
        bool, Option("--insist", help="Restore a box, brow to chin, even if no face is seen in it.")
    ] = False,
    points: Annotated[
        list[str] | None,
        Option(metavar="X,Y,X,Y,X,Y", help="As --box, but give the two eyes and the mouth."),
    ] = None,
    burst: Annotated[
        bool,
        Option("--burst", help="The inputs are frames of one scene; fuse them into the first."),
    ] = False,
    video: Annotated[
        bool, Option("--video", help="Also write the restored video.", rich_help_panel=_VIDEO)
    ] = False,
    start: Annotated[
        float | None, Option(metavar="SECONDS", help="Begin here.", rich_help_panel=_VIDEO)
    ] = None,
    end: Annotated[
        float | None, Option(metavar="SECONDS", help="Stop here.", rich_help_panel=_VIDEO)
    ] = None,
    at: Annotated[
        float | None,
        Option(
            metavar="SECONDS",
            help="Restore those in view then, or those boxed then, in that frame's pose.",
            rich_help_panel=_VIDEO,
        ),
    ] = None,
    stages: Annotated[
        bool, Option("--stages", help="Also write the method's earlier stages.")
    ] = False,
    with_map: Annotated[
        bool,
        Option("--map", help="Also write a map: blue measured, green inferred, red synthesised."),
    ] = False,
    variants: Annotated[
        int,
        Option(metavar="N", help="Also write so many other faces that fit the capture as well."),
    ] = 0,
    finder: Annotated[
        Finder, Option(help="builtin needs no download; auto uses YuNet on large scenes.")
    ] = "auto",
    scale: Annotated[
        int | None,
        Option(help="Enlargement of the scene.", show_default="up to 4, within 4096 pixels"),
    ] = None,
    smear: Annotated[
        str | None,
        Option(
            metavar="BLUR",
            help="A photo's blur, in pixels: LENGTH,ANGLE of a motion; disc:RADIUS; or a kernel's"
            " file.",
            show_default="found for each face",
        ),
    ] = None,
    as_is: Annotated[
        bool, Option("--as-is", help="Undo no blur, interlacing, zoom or darkness in photos.")
    ] = False,
    psf: shared.Psf = None,
    camera: shared.CameraFile = None,
    boundary: shared.BoundaryOption = None,
    transfer: shared.TransferOption = None,
    gain: Annotated[
        float | None,
        Option(
            help="Scene value per capture unit, with the PSF at unit sum.",
            show_default="automatic exposure",
            rich_help_panel=LENSLESS,
        ),
    ] = None,
    bayer: Annotated[
        Bayer | None,
        Option(
            case_sensitive=False,
            help="Captures and PSF are mosaics of this pattern.",
            rich_help_panel=LENSLESS,
        ),
    ] = None,
    raw_format: shared.RawFormat = None,
    raw_width: shared.RawWidth = None,
    trust_psf: Annotated[
        bool,
        Option("--trust-psf", help="Go on where the PSF seems wrong.", rich_help_panel=LENSLESS),
    ] = False,
    light: Annotated[
        LightFormat | None,
        Option(help="Also write the scene in linear floating point.", rich_help_panel=LENSLESS),
    ] = None,
    room: shared.Room = None,
    black_level: shared.BlackLevel = None,
    curve: shared.CurveOption = None,
    corner_gain: shared.CornerGain = None,
    flat: shared.Flat = None,
    psf_scale: shared.PsfScale = None,
    psf_plane: shared.PsfPlane = None,
    refocus: shared.Refocus = None,
    solver: Annotated[
        Solver | None,
        Option(
            help="How the capture is undone.",
            show_default="what suits it",
            rich_help_panel=LENSLESS,
        ),
    ] = None,
    plot: Annotated[
        bool,
        Option("--plot", help="Plot the convergence of admm or fista.", rich_help_panel=LENSLESS),
    ] = False,
    iterations: Annotated[
        int | None,
        Option(
            help="Exactly this many steps.",
            show_default="until converged",
            rich_help_panel=LENSLESS,
        ),
    ] = None,
    weights: shared.Weights = None,
    generator: shared.GeneratorFile = None,
    texture: shared.TextureFile = None,
    recogniser: shared.RecogniserFile = None,
    scaling: shared.ScalingOption = "auto",
    ray: shared.Ray = None,
    device: shared.Device = "auto",
    seed: shared.Seed = 0,
) -> None:
    """Restore the faces in pictures or, with --psf, in lensless captures.

    x.jpg gives x.face1.png, x.face2.png..., x.scene.png and the record x.json.
    """
    lens = CameraOptions(
        psf,
        camera,
        boundary,
        transfer,
        gain,
        bayer,
        refocus=refocus,
        black_level=black_level,
        curve=curve,
        corner_gain=corner_gain,
        flat=flat,
        raw_format=raw_format,
        raw_width=raw_width,
        psf_scale=psf_scale,
        psf_plane=psf_plane,
        room=room,
        trust_psf=trust_psf or None,
    )
    if not lens.given and (solver or iterations or plot or light):
        raise SettingsError("--solver, --iterations, --plot and --light need --psf or --camera")
    if recogniser and method != "template":
        raise SettingsError("--recogniser is for --method template")
    if insist and not box:
        raise SettingsError("--insist is for --box")
    boxes = as_boxes(
        [_numbers(text, 4, "--box takes four numbers, X,Y,W,H") for text in box or ()]
        + [_numbers(text, 6, "--points takes six numbers, X,Y,X,Y,X,Y") for text in points or ()]
    )

    from lineament import Restorer, Settings
    from lineament.files.listing import CAPTURES, PICTURES, VIDEOS, list_inputs
    from lineament.pipeline.batch import Batch

    settings = Settings(
        method=method,
        detail=detail,
        finder=finder,
        smear=_parse_smear(smear) if smear else None,
        as_is=as_is,
        insist=insist,
        start=start,
        end=end,
        at=at,
        solver=solver,
        iterations=iterations,
        scale=scale,
        video=video,
        plot=plot,
        light=light,
        stages=stages,
        map=with_map,
        variants=variants,
        weights=weights,
        generator=generator,
        texture=texture,
        recogniser=recogniser,
        scaling=scaling,
        device=device,
        seed=seed,
    )
    loaded = lens.load()
    kinds = CAPTURES if lens.given else PICTURES if burst else PICTURES | VIDEOS
    listing = list_inputs(inputs, kinds, lens.own_files() + ([Path(smear)] if smear else []))
    if not listing.inputs:
        raise InputError(
            f"no pictures in {', '.join(map(str, inputs))} ({len(listing.skipped)} files skipped)"
        )
    batch = Batch(Restorer(settings), loaded, aligned, boxes, burst, ray)
    outcomes = batch.to_folder(listing.inputs, out)
    total = 1 if burst else len(listing.inputs)
    if _report(track(outcomes, "Restoring", total), len(listing.skipped), out):
        raise Exit(1)


def _numbers(text: str, count: int, form: str) -> Pointer:
    with contextlib.suppress(ValueError):
        if len(numbers := tuple(map(float, text.split(",")))) == count:
            return cast(Pointer, numbers)
    raise SettingsError(f"{form}, not {text!r}")


def _parse_smear(text: str) -> "Smear":
    from lineament.files.captures import read_capture
    from lineament.physics import Defocus, Kernel, Motion

    if Path(text).is_file():
        return Kernel(read_capture(Path(text)))
    try:
        if text.startswith("disc:"):
            return Defocus(float(text.removeprefix("disc:")))
        length, angle = map(float, text.split(","))
    except ValueError as error:
        raise SettingsError(
            f"--smear takes LENGTH,ANGLE, disc:RADIUS or a file that exists, not {text!r}"
        ) from error
    return Motion(length, angle)


def _report(outcomes: Iterable["Outcome"], skipped: int, out: Path) -> bool:
    """A line for each input and one for the run, and report.html; gives whether any failed."""
    from lineament.reports.results import report_results, save_previews

    done, faces, failures = 0, 0, []
    for outcome in outcomes:
        record, line = outcome.record, f"{outcome.path}: {outcome.message}"
        faults = (
            [line] if record is None or record.status == "psf_mismatch" else record.input.faults
        )
        for fault in faults:
            complain(fault)
        failures += faults
        if record and line not in faults:
            done, faces = done + 1, faces + len(record.faces)
            say(line if outcome.result else f"{line} (already done)")
        if outcome.result and outcome.record_path:
            with contextlib.suppress(
                OSError, InputError
            ):  # The result is safe; the report goes without.
                save_previews(outcome.result, out, outcome.record_path)
    counts = f"{done} done, {len(failures)} failed, {skipped} skipped"
    say(f"{counts}; {faces} face{'s' * (faces != 1)}, shown in {report_results(out, failures)}")
    return bool(failures)
