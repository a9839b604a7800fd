"""The `verdict.json` of a version: its latest judgement, with the fields that `--json` prints and no users' text."""

import json
from dataclasses import asdict, replace
from pathlib import Path

from pydantic import TypeAdapter

from backtalk.results import Judgement
from backtalk.storage.atomic import replacing
from backtalk.storage.model_directory import REPORT, VERDICT


def save_judgement(judgement: Judgement, folder: Path) -> None:
    with replacing(folder / VERDICT) as file:
        file.write(json.dumps(asdict(judgement), default=str, indent=2).encode())


def load_judgement(folder: Path) -> Judgement | None:
    """Return the judgement in a version's folder, or None if the file is missing or damaged. `judge` writes it again.

    The paths point into `folder`, even if the project has been moved or restored since.
    """
    try:
        judgement = TypeAdapter(Judgement).validate_python(json.loads((folder / VERDICT).read_bytes()))
    except (OSError, ValueError):
        return None
    return replace(judgement, report=folder / REPORT, sheet=judgement.sheet and folder / judgement.sheet.name)
