"""Which models learned from certain records: themselves, or through an ancestor or a reward estimator."""

from bisect import bisect_left
from collections.abc import Iterable
from dataclasses import dataclass, field

from backtalk.store.records import erased_numbers
from backtalk.versions.manifest import Ranges
from backtalk.workflows.workspace import Workspace


@dataclass(frozen=True)
class Models:
    versions: list[int] = field(default_factory=list)
    estimators: list[int] = field(default_factory=list)
    markers: list[int] = field(default_factory=list)
    correctors: list[int] = field(default_factory=list)


def learned_from(workspace: Workspace, record_numbers: Iterable[int]) -> Models:
    """An ancestor or estimator that was pruned counts as having learned from every record that existed by then."""
    if not (numbers := sorted(record_numbers)):
        return Models()

    def includes_one(ranges: Ranges) -> bool:
        return any(bisect_left(numbers, first) < bisect_left(numbers, last + 1) for first, last in ranges)

    estimators = {n: includes_one(each.records) for n, each in workspace.estimators.readable_manifests().items()}
    versions: dict[int | None, bool] = {None: False, 0: False}
    for number, manifest in workspace.shelf.readable_manifests().items():
        existed, estimator = numbers[0] <= manifest.feedback.newest, manifest.settings.get("estimator")
        versions[number] = (
            includes_one(manifest.feedback.learned)
            or versions.get(manifest.parent or workspace.shelf.number_of(manifest.base_model), existed)
            or (estimator is not None and estimators.get(estimator, existed))
        )
    correctors = workspace.correctors.readable_manifests().items()
    return Models(
        [number for number, learned in versions.items() if number and learned],
        [number for number, learned in estimators.items() if learned],
        [number for number, each in workspace.markers.readable_manifests().items() if includes_one(each.records)],
        [number for number, each in correctors if includes_one(each.records) or versions.get(each.parent, True)],
    )


def learned_from_erased(workspace: Workspace) -> Models:
    with workspace.database.reading() as connection:
        return learned_from(workspace, erased_numbers(connection))
