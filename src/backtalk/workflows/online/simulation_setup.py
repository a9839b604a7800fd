"""Setting up a simulation: the stream of sources, the held-out data, and the static and oracle models to compare to."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from backtalk import formats
from backtalk.errors import InputError
from backtalk.evidence.metrics.plugins import load_callable, name_of
from backtalk.evidence.metrics.rewards import METRIC_REWARDS, FunctionReward, MetricReward
from backtalk.feedback.record import Record
from backtalk.feedback.teachers import Reward
from backtalk.learning.methods.supervised import MaximumLikelihood
from backtalk.learning.simulation.bandit_task import BanditTask, CachedReward
from backtalk.learning.training.trainer import train_on_data
from backtalk.models.policy import Policy
from backtalk.settings import LearnSettings, OnlineSettings
from backtalk.storage.database import parts
from backtalk.storage.manifest import Origin
from backtalk.text.segments import Translation
from backtalk.text.source_keys import source_key
from backtalk.translation.engine import cache_key
from backtalk.translation.pipeline import cached_translations
from backtalk.workflows.judge.partition import Partition, partition_sources, remember_test_sets, reserve_for_training
from backtalk.workflows.learn import estimators
from backtalk.workflows.online.online_config import translatable
from backtalk.workflows.versions.pipelines import open_pipeline, translate_version, translate_with
from backtalk.workflows.versions.weights import load_origin, starting_origin
from backtalk.workflows.workspace import Workspace

_MIN_STREAM_TO_HOLD_OUT, _MIN_HELD_OUT, _MAX_HELD_OUT = 400, 100, 500


@dataclass(frozen=True)
class SimulationSetup:
    """`task.static` has the starting model's translations of the stream and of all held-out sources."""

    origin: Origin
    partition: Partition
    task: BanditTask


def find_reward(workspace: Workspace, reward: str | Callable[..., float]) -> Reward:
    if callable(reward):
        return FunctionReward(name_of(reward), reward)
    if ":" in reward:
        return FunctionReward(reward, load_callable(reward))
    if reward in METRIC_REWARDS:
        return MetricReward.named(reward, workspace.settings.target_language)
    if reward != "estimator":
        raise InputError(
            f"There is no reward `{reward}`. Use {', '.join(METRIC_REWARDS)}, estimator or module:function."
        )
    return estimators.load_for_training(workspace, workspace.estimators.newest(workspace.settings.learn.estimator))


def set_up_simulation(
    workspace: Workspace,
    path: Path,
    dev: Path | None,
    keep: Path | None,
    parent: int,
    reward: Reward,
    online: OnlineSettings,
) -> SimulationSetup:
    """Read the stream, and assign its sources to the train part. Call this under `workspace.exclusive()`."""
    pairs = _read_stream(workspace, path, dev, keep)
    first_references = dict(reversed(pairs))
    references = {source: first_references[source] for source, _ in pairs}
    origin = starting_origin(workspace, parent)
    policy = load_origin(workspace, origin)
    sources = translatable(workspace, policy, list(references))
    remember_test_sets(workspace, dev, keep)
    if not partition_sources(workspace, training=False).held_out_data.judged:
        _hold_out(workspace, path, {source: references[source] for source in sources})
    stream = {source: references[source] for source in reserve_for_training(workspace, sources)}
    if not stream:
        raise InputError(f"Every source of {path} is held out for judging. Give a file of other sentences.")
    partition = partition_sources(workspace, training=False)
    shown = [*stream, *partition.held_out_data.select, *partition.held_out_data.sources]
    static = _texts(translate_version(workspace, parent, shown))
    oracle = stream
    if online.oracle == "trained":
        key = cache_key(open_pipeline(workspace, parent).key, stream)
        folder, train = workspace.cache_folder, partial(_oracle_translations, workspace, policy, stream)
        oracle = _texts(cached_translations(folder, lambda: key, list(stream), lambda _: train()))
    language, select = workspace.settings.target_language, partition.held_out_data.select
    lines = [source for source, _ in pairs if source in stream]
    task = BanditTask(lines, stream, static, oracle, CachedReward(reward), select, language, online.passes)
    return SimulationSetup(origin, partition, task)


def _read_stream(workspace: Workspace, path: Path, *test_sets: Path | None) -> list[tuple[str, str]]:
    pairs = formats.read_references(path, workspace.read_options)
    keys = {source_key(source) for source, _ in pairs}
    # A source's part is permanent, so check this before the test sets are stored.
    tested = (formats.read_references(each, workspace.read_options) for each in test_sets if each)
    if keys <= {source_key(source) for test_set in tested for source, _ in test_set}:
        raise InputError(f"The files of --dev and --keep hold every source of {path}. Give files of other sentences.")
    return pairs


def _hold_out(workspace: Workspace, path: Path, references: dict[str, str]) -> None:
    """Hold out a fifth of a long enough stream as a dev set. This is for projects with no other references."""
    with workspace.database.writing() as connection:
        distinct = {source_key(source): source for source in reversed(references)}
        known = parts.load_parts(connection, distinct)
        free = [distinct[key] for key in sorted(distinct) if key not in known]
        if len(free) < _MIN_STREAM_TO_HOLD_OUT:
            workspace.progress.note("No references are held out, so quality cannot be measured. Give --dev FILE.")
            return
        count = min(_MAX_HELD_OUT, max(_MIN_HELD_OUT, len(free) // 5))
        held = [(source, references[source]) for source in free[:count]]
        parts.remember_test_set(connection, "dev", f"{path.resolve()}, held out", held)
    workspace.progress.note(f"There is no --dev, so {len(held):,} lines of {path} are held out permanently.")
    partition_sources(workspace, training=False)


def _texts(outputs: dict[str, Translation]) -> dict[str, str]:
    return {source: each.text for source, each in outputs.items()}


def _oracle_translations(workspace: Workspace, policy: Policy, stream: dict[str, str]) -> dict[str, Translation]:
    """Train the policy on the stream's references, as the shared task's oracle was, and translate the stream."""
    feedback = dict(enumerate(Record(source=source, correction=text) for source, text in stream.items()))
    learn = workspace.settings.learn
    settings = LearnSettings(epochs=learn.epochs, learning_rate=learn.learning_rate, batch_tokens=learn.batch_tokens)
    data = MaximumLikelihood(settings, policy.target_language).select("correction", feedback)
    with workspace.progress.task("Training the oracle on the references") as advance:
        train_on_data(policy, data, feedback, 0, advance)
    return translate_with(workspace, policy, list(stream), name="the oracle")
