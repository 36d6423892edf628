"""A whole evaluation: who is compared with whom, and the work of scoring them all."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from lineament.errors import InputError, ModelError, SettingsError, describe
from lineament.evaluation.benchmark import REAL, SHOWCASE, Benchmark, Case, Score, Templates
from lineament.evaluation.contenders import TEMPLATE_STAGES
from lineament.evaluation.pair_lists import Pair, read_pairs
from lineament.evaluation.recognition import Comparisons
from lineament.evaluation.subjects import Subject, Template, list_subjects
from lineament.files.listing import CAPTURES, PICTURES, VIDEOS
from lineament.pipeline.workers import Task, Workers, in_order, is_large

UNDEGRADED = ("undegraded", "original")
MOST_COMPARISONS = 25_000_000


@dataclass(frozen=True)
class DataSet:
    name: str
    probes: list[Subject]
    references: list[Subject]
    """Undegraded pictures to compare results with; with none, they are compared with each other."""
    pairs: list[Pair] | None = None
    is_gallery: bool = False
    """The references are known faces, among which a probe's own original counts as a match."""

    @classmethod
    def of(
        cls,
        subjects: list[Subject],
        gallery: list[Subject],
        pairs: list[Pair] | None,
        both: bool,
        limit: int | None,
    ) -> "DataSet":
        name, probes = subjects[0].set, subjects[:limit]
        if pairs:
            pairs = pairs[:limit]
            first, second = [p.probe for p in pairs], [p.reference for p in pairs]
            sides = (first + second, []) if both else (first, second)
            probes, references = (list(dict.fromkeys(side)) for side in sides)
            return cls(name, probes, references, pairs)
        people = {probe.person for probe in probes}
        references = gallery or [s for s in subjects if s.person in people and not both]
        if len(probes) * len(references or probes) > MOST_COMPARISONS:
            limit_text = f"{MOST_COMPARISONS // 10**6} million comparisons"
            raise SettingsError(f"{name} is past the limit of {limit_text}: use --limit or --pairs")
        return cls(name, probes, references, is_gallery=bool(gallery))


def gather_sets(
    benchmark: Benchmark,
    folders: list[Path],
    galleries: list[Path],
    pairs: Path | None,
    both: bool,
    limit: int | None,
    leave_out: list[Path],
) -> list[DataSet]:
    """Real footage with no gallery has no sharp side, so its results meet each other."""

    def template(path: Path) -> Template:
        return benchmark.enrol(path)[0]

    real = REAL in benchmark.conditions
    kinds = CAPTURES if benchmark.camera else PICTURES | VIDEOS if real else PICTURES
    gallery = [s for folder in galleries for s in list_subjects(folder, "", template)]
    folders = list(dict.fromkeys(folders))
    names = [folder.resolve().name for folder in folders]
    sets = []
    for folder, name in zip(folders, names, strict=True):
        name = str(folder) if names.count(name) > 1 else name
        subjects = list_subjects(folder, name, template, kinds, leave_out)
        if benchmark.truths:
            subjects = [one for one in subjects if benchmark.truths.find(one.path)]
            if not subjects:
                raise InputError(f"no capture in {folder} has a truth of its name")
        listed = read_pairs(pairs, subjects) if pairs else None
        sets.append(DataSet.of(subjects, gallery, listed, both or real, limit))
    return sets


@dataclass(eq=False)
class Evaluation:
    benchmark: Benchmark
    sets: list[DataSet]
    scores: list[Score] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    models: dict[str, str] = field(default_factory=dict)
    """Those that the methods ran, with their hashes."""
    showcase: dict[str, list[tuple[Subject, Case]]] = field(default_factory=dict)
    """The first few faces of each set."""
    _enrolled: dict[Path, Templates] = field(default_factory=dict)
    _results: dict[tuple[str, str, str], dict[Subject, Templates]] = field(
        default_factory=lambda: defaultdict(dict)
    )

    @property
    def undegraded(self) -> bool:
        """Whether the probes are sharp pictures, which can be compared as they are."""
        return REAL not in self.benchmark.conditions

    def tasks(self) -> list[tuple[Subject, Task[Benchmark, Any]]]:
        known = [s for each in self.sets for s in each.references + each.probes * self.undegraded]
        tasks: list[tuple[Subject, Task[Benchmark, Any]]] = [
            (subject, Task(partial(Benchmark.enrol, path=subject.path)))
            for subject in {subject.path: subject for subject in known}.values()
        ]
        heavy = bool(set(self.benchmark.methods) & {*TEMPLATE_STAGES[1:]})
        for each in self.sets:
            for index, subject in enumerate(each.probes):
                alone = heavy or (not self.undegraded and is_large(subject.path))
                work = partial(Benchmark.score, subject=subject, index=index)
                tasks.append((subject, Task(work, alone)))
        return tasks

    def run(
        self,
        workers: Workers[Benchmark],
        track: Callable[[Any, str, int], Iterable[Any]],
        on_failure: Callable[[str], None],
    ) -> Iterator[tuple[Subject, Case]]:
        """Gives each case as it is scored. A picture that fails does not stop the others."""
        tasks = self.tasks()
        for subject, wait in track(in_order(workers, tasks), "Evaluating", len(tasks)):
            try:
                answer = wait()
            except (ModelError, SettingsError):
                raise
            except Exception as error:
                line = describe(error)
                line = line if isinstance(error, InputError) else f"{subject.path}: {line}"
                if line not in self.failures:
                    self.failures.append(line)
                    on_failure(line)
                continue
            if isinstance(answer, tuple):
                self._enrolled[subject.path] = answer
                continue
            shown = self.showcase.setdefault(subject.set, [])
            shown += [(subject, answer[0])] * (len(shown) < SHOWCASE)
            for case in answer:
                self.scores += case.scores
                self.models |= case.models
                for score, templates in zip(case.scores, case.templates, strict=True):
                    self._results[subject.set, case.condition, score.method][subject] = templates
                yield subject, case
        self._rank()

    def comparisons(self, recogniser: int = 0) -> Iterator[Comparisons]:
        """By the judge; or, at −1, by the template method's own recogniser."""
        for each in self.sets:
            groups = {key: found for key, found in self._results.items() if key[0] == each.name}
            if self.undegraded:
                groups = {(each.name, *UNDEGRADED): self._known(each.probes)} | groups
            for key, results in groups.items():
                others = self._known(each.references) if each.references else results
                if results and others:
                    probes, known = (
                        {subject: held[recogniser] for subject, held in side.items()}
                        for side in (results, others)
                    )
                    yield _compare(key, each, probes, known)

    def _known(self, subjects: list[Subject]) -> dict[Subject, Templates]:
        return {s: self._enrolled[s.path] for s in subjects if s.path in self._enrolled}

    def _rank(self) -> None:
        ranks, mated = {}, defaultdict[tuple[str, ...], list[float]](list)
        for group in self.comparisons():
            lines = zip(group.probes, group.ranks(), group.cosines, group.is_mated, strict=True)
            for probe, rank, cosines, is_mated in lines:
                ranks[*group.key, probe.file] = rank
                mated[*group.key, probe.file] += cosines[is_mated & ~np.isnan(cosines)].tolist()
        for index, score in enumerate(self.scores):
            key = score.set, score.condition, score.method, score.file
            rank, cosine = ranks.get(key), float(np.mean(mated[key])) if mated[key] else None
            self.scores[index] = replace(score, rank1=rank == 1 if rank else None, mated=cosine)


def _compare(
    key: tuple[str, str, str], data: DataSet, probes: dict[Subject, Any], known: dict[Subject, Any]
) -> Comparisons:
    if data.pairs:
        pairs = [p for p in data.pairs if p.probe in probes and p.reference in known]
        return Comparisons(
            key,
            [pair.probe for pair in pairs],
            [pair.reference for pair in pairs],
            np.array([probes[pair.probe] @ known[pair.reference] for pair in pairs]),
            np.array([pair.mated for pair in pairs], bool),
        )

    def same(name: str) -> Any:
        first, second = (
            np.array([str(getattr(s, name)) for s in side]) for side in (probes, known)
        )
        return first[:, None] == second

    cosines = np.stack(list(probes.values())) @ np.stack(list(known.values())).T
    if not data.is_gallery:
        cosines[same("path")] = np.nan
    return Comparisons(key, list(probes), list(known), cosines, same("person"))
