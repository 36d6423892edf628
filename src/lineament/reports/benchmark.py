"""The report on an evaluation, and the files beside it."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from lineament.evaluation.benchmark import Case, Score
from lineament.evaluation.curves import plot_curves
from lineament.evaluation.export import claim, write_record, write_tables
from lineament.evaluation.fairness import fifths
from lineament.evaluation.recognition import recognition
from lineament.evaluation.run import Evaluation
from lineament.evaluation.studies import Study
from lineament.evaluation.subjects import Subject
from lineament.evaluation.summary import summarise
from lineament.evaluation.tables import (
    fairness_table,
    fidelity_table,
    recognition_table,
    verdict_table,
)
from lineament.evaluation.verdicts import plot_calibration, verdicts
from lineament.reports.writing import save_strip, strip_path, write_report


def save_example(folder: Path, subject: Subject, case: Case) -> None:
    if case.pictures:
        name = f"{subject.set}:{case.condition}:{subject.file}"
        save_strip(folder, name, list(case.pictures.values()), "synthesised", "benchmark")


class Findings:
    """A finished evaluation, summed up."""

    def __init__(self, evaluation: Evaluation, study: Study | None) -> None:
        self._evaluation, self._study = evaluation, study
        self._rows, self._fifths = summarise(evaluation.scores), fifths(evaluation.scores)
        self._recognition = [recognition(group) for group in evaluation.comparisons()]
        self._verdicts = verdicts(evaluation.scores)
        tables = [
            fidelity_table(self._rows),
            recognition_table([r for r in self._recognition if r.mated_pairs + r.non_mated_pairs]),
            fairness_table(self._fifths),
            verdict_table(self._verdicts),
        ]
        tables += [study.table(evaluation, self._rows)] if study and self._rows else []
        self.tables = [table for table in tables if table.columns]

    def save(self, folder: Path) -> tuple[Path, Path]:
        """Gives the paths of evaluation.json and of the report."""
        evaluation = self._evaluation
        parts: dict[str, Sequence[Any]] = {
            "summary": self._rows,
            "recognition": self._recognition,
            "fifths": self._fifths,
            "verdicts": self._verdicts,
            "scores": evaluation.scores,
        }
        earlier = claim(folder)
        plots = (
            self._study.plots(evaluation, self._rows, folder) if self._study and self._rows else []
        )
        plots += plot_curves(self._recognition, folder)
        plots += plot_calibration(evaluation.scores, folder)
        files = [*plots, *write_tables(evaluation, parts, folder)]
        record = write_record(evaluation, parts, files, folder)
        for path in set(earlier) - {*files, record}:
            path.unlink(missing_ok=True)
        report = write_report(
            folder,
            "benchmark",
            tables=self.tables,
            plots=[plot.name for plot in plots],
            files=[file.name for file in (record, *files[len(plots) :])],
            conditions=self._cases(),
            failures=evaluation.failures,
        )
        return record, report

    def _cases(self) -> dict[str, list[dict[str, object]]]:
        cases: dict[tuple[str, str], dict[str, list[Score]]] = defaultdict(
            lambda: defaultdict(list)
        )
        for score in self._evaluation.scores:
            cases[score.set, score.condition][score.file].append(score)
        return {
            ", ".join(key): [
                {"file": file, "scores": group, "strip": strip_path(":".join([*key, file]))}
                for file, group in sorted(faces.items(), key=lambda case: case[1][-1].identity or 0)
            ]
            for key, faces in cases.items()
        }
