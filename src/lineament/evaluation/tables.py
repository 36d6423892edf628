"""The figures of an evaluation, as tables to be read."""

from collections.abc import Sequence
from dataclasses import dataclass

from lineament.evaluation.fairness import Fifth
from lineament.evaluation.recognition import FALSE_MATCH_RATE, Recognition
from lineament.evaluation.summary import Row, wilson
from lineament.evaluation.verdicts import Verdicts


@dataclass(frozen=True)
class Table:
    title: str
    columns: dict[str, list[str]]

    @classmethod
    def of(cls, title: str, lines: list[dict[str, str]]) -> "Table":
        """Measures that were not taken are left out."""
        names = dict.fromkeys(name for line in lines for name, cell in line.items() if cell)
        order = [name for name in (lines[0] if lines else ()) if name in names]
        return cls(title, {name: [line[name] for line in lines] for name in order})

    @property
    def rows(self) -> list[tuple[str, ...]]:
        return list(zip(*self.columns.values(), strict=True))


def number(value: float | None, digits: int, margin: float | None = None) -> str:
    if value is None:
        return ""
    return f"{value:.{digits}f}" + ("" if margin is None else f" ±{margin:.{digits}f}")


def _rate(value: float | None, count: int) -> str:
    if value is None:
        return ""
    return "{:.3f} ({:.3f}–{:.3f})".format(value, *wilson(value, count))


def _names(entries: Sequence[Row | Recognition | Fifth | Verdicts]) -> list[dict[str, str]]:
    several = len({entry.set for entry in entries}) > 1
    return [
        {"Set": entry.set * several, "Condition": entry.condition, "Method": entry.method}
        for entry in entries
    ]


def fidelity_table(rows: list[Row]) -> Table:
    lines = [
        names
        | {
            "Found": f"{row.found}/{row.faces}",
            "Identity": number(row.identity, 3, row.identity_margin),
            "By its own": number(row.own_identity, 3, row.own_identity_margin),
            "PSNR": number(row.psnr, 2, row.psnr_margin),
            "SSIM": number(row.ssim, 3),
            "Rank 1": number(row.rank1, 2),
            "Sharpness": " ".join(number(band, 2) for band in row.sharpness or ()),
            "Look": number(row.look, 3),
            "Measured IPD": number(row.measured_ipd, 1),
            "Residual": number(row.residual, 2),
        }
        for names, row in zip(_names(rows), rows, strict=True)
    ]
    return Table.of("Means over faces, with 95% confidence intervals", lines)


def recognition_table(entries: list[Recognition]) -> Table:
    lines = [
        names
        | {
            "Mated": number(entry.mated, 3),
            "Non-mated": number(entry.non_mated, 3),
            "Its 99%": number(entry.non_mated_99, 3),
            "Equal error rate": _rate(entry.equal_error_rate, entry.mated_pairs),
            f"Matched at {FALSE_MATCH_RATE:.1%}": _rate(entry.true_match_rate, entry.mated_pairs),
            "Accuracy": _rate(entry.accuracy, entry.mated_pairs + entry.non_mated_pairs),
            "Rank 1": _rate(next(iter(entry.rank_curve), None), entry.identified),
        }
        for names, entry in zip(_names(entries), entries, strict=True)
    ]
    return Table.of("Against other pictures, of the same people and of strangers", lines)


def verdict_table(entries: list[Verdicts]) -> Table:
    def share(part: int, whole: int) -> str:
        return f"{part}/{whole} ({part / whole:.1%})" if whole else "0/0"

    lines = [
        names
        | {
            "Wrong; good": f"{each.measure} < {each.wrong_under}; > {each.good_over}",
            "Reliable, but wrong": share(each.reliable_but_wrong, each.reliable),
            "Good, and reliable": share(each.good_and_reliable, each.good),
            "Rank correlation": number(each.rank_correlation, 2),
        }
        for names, each in zip(_names(entries), entries, strict=True)
    ]
    return Table.of("The verdict, and how measured_ipd ranks the faces", lines)


def fairness_table(entries: list[Fifth]) -> Table:
    """Of each condition's last method."""
    last = {(entry.set, entry.condition): entry.method for entry in entries}
    entries = [entry for entry in entries if entry.method == last[entry.set, entry.condition]]
    starts = entries[::5]
    lines = [
        names
        | {
            "Skin L*": f"{first.lightness[0]:.0f}–{five[-1].lightness[1]:.0f}",
            "Skin moves by ΔE": " ".join(number(each.skin_shift, 2) for each in five),
            "Identity": " ".join(number(each.identity, 2) for each in five),
            "Its gain": " ".join(number(each.gain, 3) for each in five).strip(),
            "Mean gain": number(first.mean_gain, 3),
        }
        for index, (names, first) in enumerate(zip(_names(starts), starts, strict=True))
        for five in [entries[5 * index : 5 * index + 5]]
    ]
    return Table.of("In fifths by the lightness of the skin, the darkest first", lines)
