"""The Python API. Methods import what is slow to load, torch above all, when they are first called."""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TextIO

from backtalk.errors import InputError
from backtalk.feedback.record import Record
from backtalk.formats import ReadOptions
from backtalk.models.launch import is_first_process
from backtalk.progress import Progress
from backtalk.project.campaigns import Campaigns
from backtalk.project.editing import Correctors, Markers
from backtalk.project.engines import Engines
from backtalk.project.glossary import GlossaryTerms
from backtalk.project.keys import Keys
from backtalk.project.standalone import StrPath, optional_path
from backtalk.project.trials import Trials
from backtalk.results import (
    EstimatorResult,
    Evaluation,
    ImportResult,
    Judgement,
    RetractResult,
    Status,
    Switch,
    TranslatedLine,
    VersionInfo,
)
from backtalk.results.audit import Audit
from backtalk.results.documents import TranslatedFile
from backtalk.results.effects import MixedModel
from backtalk.results.online import Simulation
from backtalk.results.serving import Backup, Decided, Erased, Fate, Pruned, Review
from backtalk.settings import DEFAULT_PORT, NewEngine
from backtalk.storage.database import retractions
from backtalk.storage.database.records import active_records
from backtalk.workflows.feedback import moderation
from backtalk.workflows.learn.run_plan import LearnOptions, RunPlan
from backtalk.workflows.status import status
from backtalk.workflows.versions import switching
from backtalk.workflows.workspace import Workspace, create, plain_errors

if TYPE_CHECKING:
    from backtalk.translation.pipeline import Pipeline


class Project:
    """A folder with a model's settings, its feedback and its versions. Get one from `open` or `init`.

    A mistake in the input raises `InputError`, and any other foreseen failure `BacktalkError`.
    """

    def __init__(self, workspace: Workspace):
        self._workspace = workspace
        self.campaigns, self.keys = Campaigns(workspace), Keys(workspace)
        self.glossary, self.trial = GlossaryTerms(workspace), Trials(workspace)
        self.marker, self.corrector = Markers(workspace), Correctors(workspace)
        self.engine = Engines(workspace)
        self._loaded: tuple[tuple[int, int | None], Pipeline] | None = None

    @classmethod
    @plain_errors()
    def open(cls, path: StrPath = ".", *, progress: Progress | None = None, encoding: str | None = None) -> Self:
        """Open a project. Notes and progress go to `progress`. `encoding` is that of the text files to be read."""
        return cls(Workspace(Path(path), progress or Progress(), encoding))

    @classmethod
    @plain_errors()
    def init(
        cls,
        path: StrPath,
        *,
        model: str | None = None,
        source_language: str,
        target_language: str,
        progress: Progress | None = None,
        engine: str | None = None,
        url: str | None = None,
        key_variable: str | None = None,
        style: str | None = None,
    ) -> Self:
        """Make a project. `model` is a name on the Hugging Face Hub or a folder; it is not loaded yet.

        With `engine`, version 0 is a translation service, and the options are those of `Project.engine.add`.
        """
        service = {"engine": engine, "url": url, "key_variable": key_variable, "style": style}
        if any(value is not None for value in service.values()):
            create(Path(path), NewEngine.of(model=model, **service), source_language, target_language)
        elif model is None:
            raise InputError("Give --model for a local model, or --engine and --url for a translation service.")
        else:
            create(Path(path), model, source_language, target_language)
        return cls.open(path, progress=progress)

    @property
    def path(self) -> Path:
        return self._workspace.root

    @plain_errors()
    def import_files(
        self,
        *paths: StrPath,
        format: str | None = None,
        scale: tuple[float, float] | None = None,
        columns: Mapping[str, str] | None = None,
        encoding: str | None = None,
        skip_bad: bool = False,
        dry_run: bool = False,
    ) -> ImportResult:
        """Add the feedback in files: all of it, or none if a row is bad and `skip_bad` is off.

        A `dry_run` adds nothing, and lists bad rows among its `problems` in any case.
        """
        from backtalk.workflows.feedback.importing import import_files

        options = replace(self._read_options(format, columns, encoding), scale=scale)
        return import_files(self._workspace, [Path(path) for path in paths], options, skip_bad, dry_run)

    def records(self) -> Iterator[Record]:
        """Yield the feedback that is not retracted, in import order."""
        with self._workspace.database.reading() as connection:
            yield from (record for _, record in active_records(connection))

    @plain_errors()
    def export(self, to: TextIO | StrPath, *, format: str | None = None) -> None:
        """Write `records()` to a file, in the format of its extension unless given; or as JSON Lines to a text stream.

        A stream should be opened with `encoding="utf-8", newline=""`.
        """
        from backtalk.workflows.feedback.exporting import export

        export(self._workspace, self.records(), Path(to) if isinstance(to, str | PathLike) else to, format)

    def retract(
        self,
        *,
        import_number: int | None = None,
        id: str | None = None,
        rater: str | None = None,
        since: str | None = None,
        undo: bool = False,
    ) -> RetractResult:
        """Set aside the records that meet all of the conditions given, or with `undo` restore them."""
        selection = retractions.Selection(
            import_number, id, rater, since, rater and self._workspace.privacy.name(rater)
        )
        with self._workspace.database.writing() as connection:
            return (retractions.restore if undo else retractions.retract)(connection, selection)

    @plain_errors()
    def review(
        self,
        path: StrPath | None = None,
        *,
        top: int = 20,
        format: str | None = None,
        columns: Mapping[str, str] | None = None,
    ) -> Review:
        """List the lines that a reviewer should look at first: those of a file, or else of the recent traffic."""
        if path is None:
            from backtalk.workflows.review.ranking import review

            return review(self._workspace, top)
        from backtalk.workflows.review.files import review_file

        return review_file(self._workspace, Path(path), self._read_options(format, columns, None), top)

    def approve(self, *ids: str) -> Decided:
        """Let `learn` use the texts of these visitors' records. An approved correction counts as a trusted one."""
        return moderation.decide(self._workspace, ids, "approved")

    def reject(self, *ids: str) -> Decided:
        """Keep these visitors' records out of training. They stay stored."""
        return moderation.decide(self._workspace, ids, "rejected")

    @plain_errors()
    def erase(
        self, *, id: str | None = None, rater: str | None = None, containing: str | None = None, dry_run: bool = False
    ) -> Erased:
        """Delete data for good, without asking: one record, all by a rater, or all that contains a text."""
        from backtalk.workflows.feedback.erasing import erase

        return erase(self._workspace, id, rater, containing, dry_run)

    def fate(self, id: str) -> Fate:
        """Say whether the record with this id is waiting, set aside, held out or learned, and in which version."""
        return moderation.fate(self._workspace, id)

    @plain_errors()
    def status(self) -> Status:
        return status(self._workspace)

    @plain_errors()
    def audit(self, *, experts: Collection[str] = (), references: StrPath | None = None) -> Audit:
        """Say whether the feedback is reliable, and write the report on it.

        Args:
            experts: the raters to hold the others against.
            references: a file of references to hold the feedback against. It is not remembered.
        """
        from backtalk.workflows.feedback.auditing import audit

        return audit(self._workspace, [experts] if isinstance(experts, str) else experts, optional_path(references))

    def effects(self, formula: str) -> MixedModel:
        """Fit a mixed-effects model, such as `"rating ~ system + (1 | rater)"`, to the feedback."""
        from backtalk.workflows.feedback.auditing import effects_in_feedback

        return effects_in_feedback(self._workspace, formula)

    @plain_errors()
    def learn(
        self,
        *,
        method: str | None = None,
        dev: StrPath | None = None,
        keep: StrPath | None = None,
        controls: bool = False,
        reward: str | Callable[..., float] | None = None,
        seed: int | None = None,
        minutes: float | None = None,
        from_version: int | None = None,
        base: str | None = None,
        settings: Mapping[str, Any] | None = None,
        resume: bool = False,
    ) -> Judgement:
        """Train a candidate, judge it, and promote it if it is better.

        If the current version is an outside engine, the candidate is that engine with another use of the feedback.

        With no `method`, `controls`, `reward`, `seed`, `from_version`, `base` or `settings`, the candidate continues
        from the current version. If no feedback is new, such a call returns the last verdict, with `nothing_new` set.

        Args:
            method: `auto` unless given.
            dev: a file of references to select and judge on. It is remembered.
            keep: a general test set on which the candidate must not lose. It is remembered.
            controls: also train on shuffled feedback and on none, to see how much of the gain the feedback caused.
            reward: for the methods that sample: a name, `"module:function"`, or a function of a source and a
                translation, and if it takes one a reference.
            seed: 0 unless given.
            minutes: the time for the whole run. Training is cut to fit.
            from_version: the version to start from, with all of the feedback.
            base: another model to start from.
            settings: values that replace those of the `[learn]` table for this run.
            resume: go on with the unfinished run, with the options that it had.
        """
        if not is_first_process():
            raise InputError("Several processes learn through the command line: `accelerate launch -m backtalk learn`.")
        with self._workspace.exclusive():
            from backtalk.evidence.metrics.plugins import name_of
            from backtalk.workflows.learn.learning import learn
            from backtalk.workflows.learn.prompting import learn_prompting, outside_start

            function = reward if callable(reward) else None
            if reward is not None:
                settings = {**(settings or {}), "reward": name_of(function) if function else reward}
            request = LearnOptions.of(
                method=method,
                seed=seed,
                minutes=minutes,
                parent=from_version,
                base=base,
                controls=controls or None,
                overrides=settings,
            )
            if not (resume and RunPlan.exists(self._workspace.run_folder)):
                version, request = outside_start(self._workspace, request)
                if version is not None:
                    return learn_prompting(self._workspace, version, request, optional_path(dev), optional_path(keep))
            return learn(self._workspace, request, optional_path(dev), optional_path(keep), resume, function)

    @plain_errors()
    def judge(self, version: int, *, dev: StrPath | None = None, keep: StrPath | None = None) -> Judgement:
        """Give the verdict on a version again, on today's evidence, and promote it if it is better."""
        with self._workspace.exclusive():
            from backtalk.workflows.judge.judging import judge

            return judge(self._workspace, version, optional_path(dev), optional_path(keep))

    @plain_errors()
    def evaluate(
        self,
        path: StrPath,
        *,
        version: int | None = None,
        against: int | None = None,
        metrics: Sequence[str | Callable[[str, str], float]] = (),
        beam: int = 1,
    ) -> Evaluation:
        """Score a version, the current one unless given, on a file of sources and references.

        A metric is a name, `"module:function"`, or a function of a translation and a reference.
        """
        from backtalk.workflows.judge.evaluating import evaluate

        return evaluate(self._workspace, Path(path), self._or_current(version), against, metrics, beam)

    @plain_errors()
    def translate(
        self,
        lines: Sequence[str],
        *,
        version: int | None = None,
        beam: int = 1,
        correct: bool = False,
        memory: bool = True,
    ) -> list[str]:
        """Translate each line with the current version, the memory, the glossary and retry.

        With a `version`, or with `memory` off, the model translates alone. `correct` adds the newest corrector.
        """
        detailed = self.translate_lines(lines, version=version, beam=beam, correct=correct, memory=memory)
        return [each.translation for each in detailed]

    @plain_errors()
    def translate_lines(
        self,
        lines: Sequence[str],
        *,
        version: int | None = None,
        beam: int = 1,
        correct: bool = False,
        memory: bool = True,
    ) -> list[TranslatedLine]:
        """Do what `translate` does, and also return each line's match and warnings."""
        return self._translator(version, correct, memory)(lines, beam)

    @plain_errors()
    def translate_file(
        self,
        path: StrPath,
        out: StrPath,
        *,
        columns: Sequence[str] = (),
        encoding: str | None = None,
        version: int | None = None,
        beam: int = 1,
        correct: bool = False,
        memory: bool = True,
    ) -> TranslatedFile:
        """Translate a document as `translate` does, and write it to `out`. Of a table, only the `columns` change."""
        from backtalk.workflows.documents.files import translate_file

        pipeline, names = self._pipeline(version, correct, memory), [columns] if isinstance(columns, str) else columns
        return translate_file(self._workspace, pipeline, Path(path), Path(out), names, encoding, beam)

    def _translator(
        self, version: int | None, correct: bool, memory: bool
    ) -> Callable[[Sequence[str], int], list[TranslatedLine]]:
        """Return a function of lines and a beam size. It keeps its version, even if another is promoted meanwhile."""
        from backtalk.workflows.versions.pipelines import translate_lines

        pipeline = self._pipeline(version, correct, memory)
        return plain_errors()(partial(translate_lines, pipeline, progress=self._workspace.progress))

    def _pipeline(self, version: int | None, correct: bool, memory: bool) -> "Pipeline":
        from backtalk.workflows.versions.knowledge import KnowledgeLoader, open_retry
        from backtalk.workflows.versions.pipelines import open_pipeline

        workspace, number = self._workspace, self._or_current(version)
        chosen = number, workspace.correctors.newest() if correct else None
        if self._loaded is None or self._loaded[0] != chosen:
            knowledge = KnowledgeLoader(workspace, number, tolerant=True)
            retry = open_retry(workspace, number)
            self._loaded = (
                chosen,
                open_pipeline(workspace, number, knowledge=knowledge, retry=retry, corrector=chosen[1]),
            )
        pipeline = self._loaded[1]
        return pipeline if memory and version is None else pipeline.alone()

    @plain_errors()
    def train_reward(
        self,
        *,
        aux: StrPath | None = None,
        dev: StrPath | None = None,
        seed: int = 0,
        settings: Mapping[str, Any] | None = None,
    ) -> EstimatorResult:
        """Fit a reward estimator to the ratings and preferences, and store it under the next number.

        Args:
            aux: a file of references, from which more judgements are simulated.
            dev: as for `learn`. The estimates are then also compared with TER.
            settings: values that replace those of the `[reward]` table for this run.
        """
        with self._workspace.exclusive():
            from backtalk.workflows.learn.estimators import train_reward

            return train_reward(
                self._workspace, optional_path(aux), optional_path(dev), LearnOptions.of(seed=seed).seed, settings or {}
            )

    @plain_errors()
    def score_rewards(
        self,
        *paths: StrPath,
        estimator: int | None = None,
        format: str | None = None,
        columns: Mapping[str, str] | None = None,
        encoding: str | None = None,
    ) -> list[float]:
        """Return the estimated reward of each record's translation, from 0 to 1. Records need no feedback."""
        from backtalk.workflows.learn.estimators import score_files

        options = self._read_options(format, columns, encoding)
        return score_files(self._workspace, [Path(path) for path in paths], options, estimator)

    @plain_errors()
    def simulate_feedback(
        self,
        path: StrPath,
        *,
        kind: str,
        version: int | None = None,
        sample: bool = False,
        seed: int = 0,
        settings: Mapping[str, Any] | None = None,
    ) -> list[Record]:
        """Return what simulated raters say about a version's translations of a file with references.

        Nothing is stored. With `sample` they see sampled translations, whose records have a `log_prob`.
        """
        from backtalk.workflows.online.simulated_feedback import simulate_feedback

        version, seed = self._or_current(version), LearnOptions.of(seed=seed).seed
        return simulate_feedback(self._workspace, Path(path), kind, version, sample, seed, settings or {})

    @plain_errors()
    def simulate(
        self,
        path: StrPath,
        *,
        method: str | Sequence[str] = "er",
        dev: StrPath | None = None,
        keep: StrPath | None = None,
        seed: int | Sequence[int] = 0,
        from_version: int = 0,
        reward: str | Callable[..., float] | None = None,
        marker: int | None = None,
        frozen: StrPath | None = None,
        settings: Mapping[str, Any] | None = None,
    ) -> Simulation:
        """Run each method with each seed online, on a file's references. The best run is judged as a version.

        Args:
            reward: answers scores and choices in place of the simulated raters. It is given as for `learn`.
            marker: this marker answers the markings.
            frozen: a saved regulator, which then learns no more.
            settings: values that replace those of the `[online]` table, or the raters' habits.
        """
        options = {name: value for name, value in locals().items() if name != "self" and value is not None}
        with self._workspace.exclusive():
            from backtalk.workflows.online.simulation import SimulationOptions, simulate

            return simulate(self._workspace, SimulationOptions.parse(options, "The simulation"))

    @plain_errors()
    def serve_simulation(
        self,
        path: StrPath,
        *,
        dev: StrPath | None = None,
        from_version: int = 0,
        reward: str | Callable[..., float] | None = None,
        settings: Mapping[str, Any] | None = None,
        host: str = "127.0.0.1",
        port: int = DEFAULT_PORT,
    ) -> None:
        """Offer the stream of `simulate` to outside learners over HTTP, until the process is interrupted."""
        from backtalk.server.bandit_task import bandit_task_application
        from backtalk.server.startup import serve
        from backtalk.workflows.online.simulation import SimulationOptions

        options = {"path": path, "dev": dev, "from_version": from_version, "reward": reward, "settings": settings or {}}
        serve(
            self._workspace,
            host,
            port,
            bandit_task_application(self._workspace, SimulationOptions.parse(options, "The simulation")),
        )

    @plain_errors()
    def versions(self) -> list[VersionInfo]:
        return switching.list_versions(self._workspace)

    @plain_errors()
    def promote(self, version: int) -> Switch:
        """Make a version current, whatever its verdict. This also ends the pause after a rollback."""
        return switching.promote(self._workspace, version)

    def rollback(self) -> Switch:
        """Return to the version that was current before, and pause automatic promotion."""
        return switching.rollback(self._workspace)

    @plain_errors()
    def serve(self, *, host: str = "127.0.0.1", port: int = DEFAULT_PORT, learn_every: int | None = None) -> None:
        """Run the HTTP API and the web pages until the process is interrupted."""
        from backtalk.server.startup import serve, translation_application

        serve(self._workspace, host, port, translation_application(self._workspace, learn_every))

    @plain_errors()
    def backup(self, path: StrPath) -> Backup:
        """Write an archive of the project as it is at one moment. Unpacked, it is a project."""
        from backtalk.workflows.versions.housekeeping import backup

        return backup(self._workspace, Path(path))

    @plain_errors()
    def prune(self, *, keep: int = 3, dry_run: bool = False) -> Pruned:
        """Remove all versions but the newest `keep`, the current one, the one before it and open campaigns'."""
        from backtalk.workflows.versions.housekeeping import prune

        with self._workspace.exclusive():
            return prune(self._workspace, keep, dry_run)

    def _read_options(self, format: str | None, columns: Mapping[str, str] | None, encoding: str | None) -> ReadOptions:
        options = self._workspace.read_options
        return replace(options, format=format, columns=columns or {}, encoding=encoding or options.encoding)

    def _or_current(self, version: int | None) -> int:
        return switching.current_version(self._workspace) if version is None else version
