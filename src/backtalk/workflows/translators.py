"""Versions and candidates in the form that is served, and the translations that are remembered of them.

torch is imported only to convert a model, or to run one that CTranslate2 cannot.
"""

import hashlib
import json
import shutil
from collections.abc import Callable, Sequence
from dataclasses import astuple
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING

from ctranslate2 import __version__ as decoder_version
from filelock import FileLock

from backtalk.models.served.decoder import Decoder, device_name
from backtalk.models.translator import Translator
from backtalk.text.translation import Translation
from backtalk.versions.atomic import new_folder, replacing
from backtalk.versions.manifest import Origin
from backtalk.workflows.origins import origin_of_version
from backtalk.workflows.workspace import Workspace

if TYPE_CHECKING:
    from backtalk.models.policy import Policy

# Raise it when a change to the code makes what is cached wrong.
_CACHE_FORMAT = 2
_REFUSAL = "unconvertible.txt"


def version_key(workspace: Workspace, version: int, *more: object) -> str:
    """Return a name for all that a version's translations depend on."""
    own, origin = workspace.settings, origin_of_version(workspace, version)
    run = workspace.shelf.manifest(version).run if version else None
    causes: list[object] = [
        origin.model_dump(),
        run,
        own.source_language,
        own.target_language,
        own.precision,
        own.serving,
    ]
    causes += [_CACHE_FORMAT, decoder_version, device_name(), *more]
    return hashlib.sha256(json.dumps(causes, sort_keys=True).encode()).hexdigest()[:32]


def load_translator(workspace: Workspace, version: int, *, in_bulk: bool = True) -> Translator:
    """Return the version as it is served. The first call converts it."""
    folder, policy = workspace.cache_folder / version_key(workspace, version), None
    if workspace.settings.serving != "torch":
        if not folder.exists():
            policy = _load_policy(workspace, version)
            prepare_version(workspace, version, policy)
        try:
            if folder.exists() and not (folder / _REFUSAL).exists():
                return Decoder(folder, in_bulk=in_bulk)
        except Exception:
            # Three libraries read the folder, each with errors of its own. It can always be made again.
            if policy is not None:
                raise
            shutil.rmtree(folder, ignore_errors=True)
            return load_translator(workspace, version, in_bulk=in_bulk)
    return policy or _load_policy(workspace, version)


def prepare_version(workspace: Workspace, version: int, policy: "Policy") -> None:
    """Convert a version whose policy is at hand, unless that has been done. Only a lasting refusal is cached."""
    if workspace.settings.serving == "torch":
        return
    from backtalk.models.served.converting import ConversionFailed, Unconvertible, convert

    folder = workspace.cache_folder / version_key(workspace, version)
    with FileLock(folder.with_suffix(".lock")):
        if folder.exists():
            return
        try:
            with new_folder(folder) as draft:
                convert(policy, draft, workspace.settings.serving)
        except Unconvertible as refusal:
            with new_folder(folder) as draft:
                (draft / _REFUSAL).write_text(str(refusal), encoding="utf-8")
            workspace.progress.note(f"Version {version} runs on torch, as CTranslate2 cannot run it: {refusal}.")
        except ConversionFailed as failure:
            workspace.progress.note(
                f"Version {version} runs on torch for now, as converting it for CTranslate2 failed: {failure}. "
                "Converting is tried again when the version is next loaded."
            )


def as_served(workspace: Workspace, policy: "Policy") -> Translator:
    """Return a model that is no version yet, as it would be served."""
    if workspace.settings.serving == "torch":
        return policy
    from backtalk.models.served.converting import ConversionFailed, convert

    workspace.cache_folder.mkdir(exist_ok=True)
    with TemporaryDirectory(dir=workspace.cache_folder) as folder:
        try:
            convert(policy, Path(folder), workspace.settings.serving)
        except ConversionFailed:
            return policy
        return Decoder(Path(folder))


def translate_all(
    workspace: Workspace, translator: Translator, name: str, sources: Sequence[str], beam: int = 1
) -> dict[str, Translation]:
    """Return each source's translation, showing progress."""
    if not sources:
        return {}
    with workspace.progress.task(f"Translating {len(sources):,} lines with {name}") as advance:
        return dict(zip(sources, translator.translate(sources, beam=beam, advance=advance), strict=True))


def translate_as_served(
    workspace: Workspace, policy: "Policy", name: str, sources: Sequence[str]
) -> dict[str, Translation]:
    return translate_all(workspace, as_served(workspace, policy), name, sources) if sources else {}


def translate_version(
    workspace: Workspace, version: int, sources: Sequence[str], *, afresh: bool = False
) -> dict[str, Translation]:
    """Return each source's translation by a version. What it has translated before is looked up, unless `afresh`."""

    def translate(lacking: Sequence[str]) -> dict[str, Translation]:
        return translate_all(workspace, load_translator(workspace, version), f"version {version}", lacking)

    if not sources:
        return {}
    if afresh:
        return translate(sources)
    key = version_key(workspace, version)

    def is_as_served() -> bool:
        # After a failed conversion torch translates, and its output may differ from what will be served.
        return workspace.settings.serving == "torch" or (workspace.cache_folder / key).exists()

    return remembered(workspace, key, sources, translate, keep=is_as_served)


def translate_origin(
    workspace: Workspace, origin: Origin, sources: Sequence[str], load: Callable[[], "Policy"]
) -> dict[str, Translation]:
    """Return the translations of the model that a run starts from. `load` is called only if that is no version."""
    if origin.parent is None:
        return translate_as_served(workspace, load(), "the starting model", sources)
    return translate_version(workspace, origin.parent, sources)


def remembered(
    workspace: Workspace,
    key: str,
    sources: Sequence[str],
    translate: Callable[[list[str]], dict[str, Translation]],
    *,
    keep: Callable[[], bool] = lambda: True,
) -> dict[str, Translation]:
    """Return the translations that are cached under a key, and call `translate` for the others.

    `keep` is called after `translate`, and says whether to cache the new translations.
    """
    path = workspace.cache_folder / f"{key}.json"
    stored = json.loads(path.read_bytes()) if path.exists() else {}
    known = {source: Translation(*fields) for source, fields in stored.items()}
    if lacking := [source for source in dict.fromkeys(sources) if source not in known]:
        known |= translate(lacking)
        if keep():
            with FileLock(path.with_suffix(".lock")), replacing(path) as file:
                file.write(json.dumps({source: astuple(each) for source, each in known.items()}).encode())
    return {source: known[source] for source in sources}


def _load_policy(workspace: Workspace, version: int) -> "Policy":
    from backtalk.workflows.policies import load_version

    return load_version(workspace, version)
