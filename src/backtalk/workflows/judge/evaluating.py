"""`evaluate`: scoring a version on a test set that the user supplies."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from backtalk import formats
from backtalk.evidence.metrics import METRICS, get_metric, length_ratio
from backtalk.evidence.verdict.held_out import References
from backtalk.evidence.verdict.scores import score_translations
from backtalk.results import Evaluation
from backtalk.storage.database.parts import load_parts
from backtalk.text.source_keys import source_key
from backtalk.workflows.versions.knowledge import KnowledgeLoader
from backtalk.workflows.versions.pipelines import check_beam, open_pipeline, translate_all, translate_with
from backtalk.workflows.workspace import Workspace


def evaluate(
    workspace: Workspace,
    path: Path,
    version: int,
    against: int | None,
    metric_names: Sequence[str | Callable[[str, str], float]],
    beam: int,
) -> Evaluation:
    check_beam(beam)
    language = workspace.settings.target_language
    metrics = [get_metric(name, language) for name in metric_names or METRICS]
    numbers = [version] if against is None else [version, against]
    for number in numbers:
        workspace.versions.require(number)
    test_set: References = {}
    for source, reference in formats.read_references(path, workspace.read_options):
        test_set.setdefault(source, []).append(reference)
    with workspace.database.reading() as connection:
        parts = load_parts(connection, map(source_key, test_set))
    trained_on = sum(parts.get(source_key(source)) == "train" for source in test_set)
    if trained_on and any(numbers):
        workspace.progress.note(
            f"{trained_on:,} of the file's {len(test_set):,} sources are in the train part, so they flatter "
            "every version but 0."
        )
    texts = {}
    for number in dict.fromkeys(numbers):
        outputs = translate_with(workspace, number, list(test_set), beam=beam)
        texts[number] = [output.text for output in outputs.values()]
    references = list(test_set.values())
    scores = score_translations(metrics, references, texts[version], None if against is None else texts[against])
    result = Evaluation(
        version, against, len(test_set), scores, length_ratio(texts[version], references, language), trained_on
    )
    knowledge = KnowledgeLoader(workspace, version)()
    pipeline = open_pipeline(workspace, version, knowledge=lambda: knowledge)
    if not knowledge.matters_to(pipeline.engine):
        return result
    served = translate_all(workspace, pipeline, f"version {version} and the memory", list(test_set), beam).values()
    with_memory = score_translations(metrics, references, [output.text for output in served], texts[version])
    exact = sum(output.match is not None and output.match.kind == "exact" for output in served)
    return replace(result, with_memory=with_memory, exact_matches=exact)
