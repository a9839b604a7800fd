"""The configuration of an online method, which simulations and live campaigns use to build a learner and a manifest."""

import uuid
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from backtalk.errors import InputError
from backtalk.evidence.verdict.held_out import References
from backtalk.learning.methods.lines import MAX_LINE_TOKENS
from backtalk.learning.online.learner import OnlineLearner
from backtalk.learning.online.method import OnlineMethod
from backtalk.learning.registry import ONLINE_METHODS
from backtalk.learning.regulation.method import Regulated, ValidationScore
from backtalk.learning.regulation.registry import REGULATORS, new_regulator, save_regulator, saved_settings
from backtalk.models.policy import Policy
from backtalk.results import LessonSummary
from backtalk.settings import LearnSettings, OnlineSettings, RaterSettings
from backtalk.storage.database import records
from backtalk.storage.manifest import FeedbackUse, Manifest, Origin, ranges_by_reason, to_ranges
from backtalk.workflows.learn.run_plan import LearnOptions
from backtalk.workflows.learn.saving import curve_of
from backtalk.workflows.versions.switching import new_manifest
from backtalk.workflows.workspace import Workspace

_LEARN_SETTINGS = {"kl", "train_embeddings", "attention_dropout", "checkpoint_seconds", "penalty", "penalise"}
_LEARN_SETTINGS |= {"frozen_layers", "lora_rank", "memory_gb", "piece_tokens", "recompute"}
_LEARN_SETTINGS |= {name for name in LearnSettings.model_fields if name.endswith("_weight")} - {"mle_weight"}
_RATER_SETTINGS = RaterSettings.model_fields.keys() - {"temperature", "repeats", "query_words"}


@dataclass(frozen=True)
class OnlineConfig:
    """`label` is the method as the user wrote it, with any settings. `frozen` is the path of a saved regulator."""

    label: str
    method: str
    online: OnlineSettings
    learn: LearnSettings
    raters: RaterSettings
    frozen: Path | None

    @classmethod
    def of(cls, workspace: Workspace, label: str, changes: Mapping[str, Any], frozen: Path | None) -> "OnlineConfig":
        """Parse a `label` such as `er` or `er:temperature=0.3,control_variate=none`, which overrides `changes`."""
        method, _, inline_settings = label.partition(":")
        if method not in ONLINE_METHODS:
            raise InputError(f"There is no online method {method}. Choose from {', '.join(ONLINE_METHODS)}.")
        pairs = [pair.partition("=") for pair in inline_settings.split(",") if inline_settings]
        if not all(equals for _, equals, _ in pairs):
            raise InputError(f"A method's own settings follow it as in er:temperature=0.3,kl=0.1, not as in {label}.")
        changes = {**changes, **{name.strip(): value.strip() for name, _, value in pairs}}
        frozen = frozen if method == Regulated.name else None
        for name, value in saved_settings(frozen).items() if frozen else ():
            if changes.setdefault(name, value) != value:
                raise InputError(f"The regulator in {frozen} was trained with {name}={value}. Leave that setting out.")
        learn_changes = {name: changes.pop(name) for name in _LEARN_SETTINGS & changes.keys()}
        rater_changes = {name: changes.pop(name) for name in _RATER_SETTINGS & changes.keys()}
        online = OnlineSettings.parse(workspace.settings.online.model_dump() | changes, "--set")
        learn = LearnOptions(overrides=learn_changes).settings(workspace.settings.learn)
        return cls(label, method, online, learn, RaterSettings.parse(rater_changes, "--set"), frozen)

    @property
    def _needs_validation(self) -> bool:
        return self.method == Regulated.name and REGULATORS[self.online.regulator].needs_gain and not self.frozen

    def check(self, select: References) -> None:
        if self._needs_validation and not select:
            raise InputError(
                f"The regulator {self.online.regulator} learns from a validation score. Give at least 75 references "
                "with --dev FILE, or use the default regulator, which needs none."
            )

    def learner(
        self, policy: Policy, sources: Sequence[str], seed: int, select: References, evaluate: Callable[[], float]
    ) -> OnlineLearner:
        return OnlineLearner(self._method(policy, sources, select, seed), sources, seed, evaluate if select else None)

    def manifest(
        self,
        workspace: Workspace,
        origin: Origin,
        learner: OnlineLearner,
        seed: int,
        teacher: Literal["simulation", "campaign"],
        answers: Iterable[int] = (),
    ) -> Manifest:
        """Return the new version's manifest. `answers` has the numbers of all records that the teacher stored."""
        state = learner.state
        learned = set(state.records[: state.best_records])
        with workspace.database.reading() as connection:
            newest = records.newest_record(connection)
        why = "it learned online, from " + ("simulated feedback" if teacher == "simulation" else "a campaign")
        learned_actions = Counter(state.best_actions)
        summaries = [
            LessonSummary(action, self.method, why, count, learned_actions[action], learned_actions[action])
            for action, count in state.actions.items()
            if action != "none"
        ]
        use = FeedbackUse(
            newest=newest,
            learned=to_ranges(learned),
            held_out=[],
            set_aside=ranges_by_reason(
                dict.fromkeys(set(answers) - learned, "was not reached by the chosen checkpoint")
            ),
            lessons=summaries,
            skipped_sentences={},
            unwritable={},
            unlearnable_tokens=0,
            warnings=["This version learned from simulated feedback."] * (teacher == "simulation"),
        )
        settings = self.online.model_dump() | self.learn.model_dump(include=_LEARN_SETTINGS)
        settings |= self.raters.model_dump(include=_RATER_SETTINGS) if teacher == "simulation" else {}
        return new_manifest(
            workspace,
            origin,
            run=uuid.uuid4().hex,
            method=self.method,
            seed=seed,
            settings=settings | {"learning_rate": learner.learning_rate, "frozen": self.frozen and str(self.frozen)},
            feedback=use,
            curve=curve_of(state),
            learned_from=teacher,
        )

    def _method(self, policy: Policy, sources: Sequence[str], select: References, seed: int) -> OnlineMethod:
        if self.method != Regulated.name:
            return ONLINE_METHODS[self.method](policy, self.online, self.learn)
        self.check(select)
        validation = ValidationScore(policy, select, self.online) if self._needs_validation else None
        regulator = new_regulator(self.online, policy, self.frozen, seed)
        regulator.preview(sources)
        return Regulated(policy, self.learn, regulator, validation)


def add_regulator(learner: OnlineLearner, folder: Path) -> None:
    if isinstance(learner.method, Regulated):
        save_regulator(learner.method.regulator, folder)


def translatable(workspace: Workspace, policy: Policy, sources: Sequence[str]) -> list[str]:
    """Return the sources that an online learner can translate, and print a note if any are left out."""

    def tokens(source: str) -> int:
        return sum(len(policy.prompt(sentence)) for sentence in policy.split(source).sentences)

    usable = [source for source in sources if 0 < tokens(source) <= MAX_LINE_TOKENS]
    why = f"no words to translate, or over {MAX_LINE_TOKENS:,} tokens"
    if not usable:
        raise InputError(f"Every line has {why}.")
    if len(usable) < len(sources):
        workspace.progress.note(f"Left out {len(sources) - len(usable):,} lines that have {why}.")
    return usable
