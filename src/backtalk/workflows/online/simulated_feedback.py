"""`simulate-feedback`: a version translates a file, and simulated raters give feedback based on its references."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import torch

from backtalk import formats
from backtalk.feedback.record import Record, system_name
from backtalk.learning.simulation.raters import ShownTranslation, SimulatedRaters
from backtalk.models.policy import Policy
from backtalk.models.sampling import SampledTranslation, sample_translations
from backtalk.settings import RaterSettings
from backtalk.workflows.versions.pipelines import translate_version
from backtalk.workflows.versions.weights import load_version
from backtalk.workflows.workspace import Workspace

_SOURCES_PER_BATCH = 256


def simulate_feedback(
    workspace: Workspace, path: Path, kind: str, version: int, sample: bool, seed: int, changes: Mapping[str, Any]
) -> list[Record]:
    settings = RaterSettings.parse(changes, "--set")
    raters = SimulatedRaters(kind, settings, workspace.settings.target_language, seed)
    pairs = formats.read_references(path, workspace.read_options)
    sources = [source for source, _ in pairs]
    count = sample + (kind == "preference")
    all_samples: list[list[SampledTranslation]] = [[] for _ in sources]
    if count:
        policy = load_version(workspace, version)
        all_samples = sample_all(workspace, policy, sources, count, settings.temperature, seed)
    best = {} if sample else translate_version(workspace, version, sources)
    records = []
    for (source, reference), samples in zip(pairs, all_samples, strict=True):
        text, log_prob = (samples[0].text, samples[0].log_prob) if sample else (best[source].text, None)
        other = samples[-1].text if kind == "preference" else None
        records += raters.ask(ShownTranslation(source, text, reference, other, log_prob))
    return [record.model_copy(update={"system": system_name(version)}) for record in records]


def sample_all(
    workspace: Workspace, policy: Policy, sources: Sequence[str], count: int, temperature: float, seed: int
) -> list[list[SampledTranslation]]:
    """Return `count` samples for each source, showing progress."""
    if not sources:
        return []
    generator, all_samples = torch.Generator().manual_seed(seed), []
    with workspace.progress.task(f"Sampling translations of {len(sources):,} lines") as advance:
        for start in range(0, len(sources), _SOURCES_PER_BATCH):
            lines = [policy.split(source) for source in sources[start : start + _SOURCES_PER_BATCH]]
            all_samples += sample_translations(policy, lines, generator, temperature, count)
            advance(len(all_samples) / len(sources))
    return all_samples
