"""What a version has learned together with its ancestors, and the model that they all descend from."""

from backtalk.storage.manifest import Inheritance, Manifest, Origin, merge_ranges
from backtalk.workflows.versions.weights import origin_of_version
from backtalk.workflows.workspace import Workspace


def inheritance_from(workspace: Workspace, version: int) -> Inheritance | None:
    """Return what a child of this version inherits, or None if that is unknown because an ancestor was pruned.

    A version that continued from another lists what it inherited, so its ancestors are not needed.
    """
    manifests = workspace.versions.readable_manifests()
    lineage = [manifests[version]]
    while not (inherited := lineage[-1].feedback.inherited) and (parent := _parent(workspace, lineage[-1])):
        if parent not in manifests or parent >= lineage[-1].version:
            return None
        lineage.append(manifests[parent])
    estimators = {number for each in lineage if (number := each.settings.get("estimator"))}
    return Inheritance(
        records=merge_ranges(*(each.feedback.learned for each in lineage)),
        estimators=sorted(estimators.union(inherited.estimators if inherited else ())),
        simulated=any(each.learned_from == "simulation" for each in lineage) or bool(inherited and inherited.simulated),
        base=inherited.base if inherited else _base(lineage[-1]) if lineage[-1].parent is None else None,
    )


def first_model(workspace: Workspace, version: int) -> Origin:
    """Return the model that a version descends from: version 0, or a model that was given with `--base`."""
    if inheritance := inheritance_from(workspace, version):
        return inheritance.base or origin_of_version(workspace, 0)
    # Every version names the model of its first ancestor.
    base = _base(workspace.versions.manifest(version))
    is_version = base.base_model == workspace.settings.model or workspace.versions.number_of(base.base_model)
    return origin_of_version(workspace, 0) if is_version else base


def _parent(workspace: Workspace, manifest: Manifest) -> int | None:
    """Return the version that this one started from, also if `--base` named its folder."""
    return workspace.versions.number_of(manifest.base_model) if manifest.parent is None else manifest.parent


def _base(manifest: Manifest) -> Origin:
    return Origin(**manifest.model_dump(include=set(Origin.model_fields)) | {"parent": None})
