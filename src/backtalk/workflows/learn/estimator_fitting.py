"""Fitting a reward estimator to the feedback, testing it, and saving it."""

import random
from collections.abc import Sequence

import torch

from backtalk.errors import InputError
from backtalk.evidence.metrics import get_metric
from backtalk.evidence.metrics.correlation import spearman
from backtalk.evidence.metrics.rewards import MetricReward
from backtalk.evidence.verdict.held_out import References
from backtalk.feedback.aggregation import RatedTranslation
from backtalk.feedback.teachers import RewardContext
from backtalk.learning.estimators.assessment import histogram, measure, run_probes
from backtalk.learning.estimators.data import Judgements, gather_judgements, split_judgements
from backtalk.learning.estimators.estimator import Estimator, train_network
from backtalk.models.policy import Policy
from backtalk.models.revisions import find_revision
from backtalk.reports.models import write_estimator_report
from backtalk.settings import MIN_ESTIMATOR_SOURCES, RewardSettings
from backtalk.storage.database import now
from backtalk.storage.manifest import EstimatorManifest, Ranges, to_ranges
from backtalk.storage.model_directory import REPORT
from backtalk.text.source_keys import source_key
from backtalk.workflows.judge.partition import Partition, reserve_for_training
from backtalk.workflows.online.simulated_feedback import sample_all
from backtalk.workflows.versions.weights import load_version, require_local_base
from backtalk.workflows.workspace import Workspace

_PROBED_LINES = 200
_AUX_SAMPLES, _AUX_TEMPERATURE = 4, 0.8


def feature_model(workspace: Workspace) -> Policy | None:
    return None if workspace.settings.engine else load_version(workspace, 0)


def judgement_ranges(partition: Partition) -> Ranges:
    return to_ranges(n for n, record in partition.train.items() if {"rating", "preference"} & set(record.kinds))


def fit_estimator(
    workspace: Workspace,
    partition: Partition,
    set_aside: dict[str, int],
    settings: RewardSettings,
    aux: list[tuple[str, str]],
    seed: int,
) -> EstimatorManifest:
    train, validation, test = _split_judgements(workspace, partition, settings)
    if aux:
        require_local_base(workspace, "--aux")
    revision = find_revision(settings.encoder) if settings.network == "encoder" else None
    policy = feature_model(workspace)
    aux = aux[: settings.max_items // (_AUX_SAMPLES + 1)]
    simulated = (_simulated_ratings(workspace, policy, aux, seed) if policy else Judgements([])).for_loss(settings)
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        estimator = Estimator(settings, policy, revision)
        epoch = train_network(estimator, train, validation, simulated, seed, workspace.progress)
    with workspace.progress.task("Testing the estimator") as advance:
        estimator.remember(test.pairs, advance)
        probed = random.Random(seed).sample(test.liked, min(len(test.liked), _PROBED_LINES))
        probes = run_probes(estimator.estimate, probed, seed + 1)
    manifest = EstimatorManifest(
        estimator=workspace.estimators.next_number(),
        created=now(),
        seed=seed,
        settings=settings,
        encoder_revision=revision,
        records=judgement_ranges(partition),
        set_aside=set_aside,
        epoch=epoch,
        fitted=len(train),
        simulated=len(simulated),
        tested=len(test),
        measures=measure(estimator.estimate, test)
        | (_ter_correlation(workspace, estimator, policy, partition.held_out_data.select) if policy else {}),
        histograms={
            "estimates": histogram(estimator.estimate(test.pairs)),
            "ratings": histogram([rated.reward for rated in test.rated]),
        },
        probes=probes,
    )
    with workspace.estimators.adding(manifest.estimator, manifest) as folder:
        estimator.save(folder)
        write_estimator_report(manifest, folder / REPORT)
    return manifest


def _split_judgements(
    workspace: Workspace, partition: Partition, settings: RewardSettings
) -> tuple[Judgements, Judgements, Judgements]:
    found = gather_judgements(partition.train, workspace.settings.learn.normalise_ratings)
    usable = found.for_loss(settings)
    if (sources := len({item.source for item in usable.items})) < MIN_ESTIMATOR_SOURCES:
        wanted = {"regression": "ratings", "bradley-terry": "preferences, or ratings of several translations,"}
        raise InputError(
            f"An estimator needs {wanted.get(settings.loss or '', 'ratings or preferences')} for at least "
            f"{MIN_ESTIMATOR_SOURCES} sources in the train part, and there are {sources}. Import more."
        )
    if len({rated.reward for rated in usable.rated}) < 2 and not any(pair.decided for pair in usable.comparisons):
        raise InputError("All ratings are equal and no choice has a winner, so there is nothing to estimate.")
    train, validation, test = split_judgements(
        found.for_sources(source_key(item.source) for item in usable.items), settings.max_items
    )
    return train.for_loss(settings), validation.for_loss(settings), test


def _simulated_ratings(workspace: Workspace, policy: Policy, aux: list[tuple[str, str]], seed: int) -> Judgements:
    """Translate the auxiliary sources, and rate them with smoothed BLEU. The sources join the train part."""
    references = dict(aux)
    pairs = {source: references[source] for source in reserve_for_training(workspace, references)}
    best = _translate(workspace, policy, list(pairs))
    all_samples = sample_all(workspace, policy, list(pairs), _AUX_SAMPLES, _AUX_TEMPERATURE, seed)
    bleu, rated = MetricReward.named("bleu", policy.target_language), []
    for (source, reference), samples in zip(pairs.items(), all_samples, strict=True):
        texts = list(dict.fromkeys([best[source], *(sample.text for sample in samples)]))
        rewards = bleu([RewardContext(source, (reference,))] * len(texts), texts)
        rated += [RatedTranslation(source, text, reward, ()) for text, reward in zip(texts, rewards, strict=True)]
    return Judgements(rated)


def _ter_correlation(workspace: Workspace, estimator: Estimator, policy: Policy, lines: References) -> dict[str, float]:
    """Return the rank correlation of estimates with TER, on version 0's translations (Kreutzer, 2020, Table 20)."""
    texts = list(_translate(workspace, policy, list(lines)).values())
    ter = get_metric("TER", policy.target_language)
    edits = ter.score(ter.statistics(texts, list(lines.values())))
    correlation = spearman(estimator.estimate(list(zip(lines, texts, strict=True))), edits)
    return {} if correlation is None else {"spearman_with_ter": correlation}


def _translate(workspace: Workspace, policy: Policy, sources: Sequence[str]) -> dict[str, str]:
    """Translate with the loaded model and not the serving backend, since these texts are never served."""
    with workspace.progress.task(f"Translating {len(sources):,} lines with version 0") as advance:
        return dict(zip(sources, (each.text for each in policy.translate(sources, advance=advance)), strict=True))
