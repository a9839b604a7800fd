"""Languages in LibreTranslate's protocol: their codes, detecting them, and the project for a source and a target."""

from collections import Counter
from collections.abc import Sequence

from fastapi import HTTPException

from backtalk.server.neighbours import pair_of
from backtalk.server.projects import Projects
from backtalk.server.service import Service
from backtalk.text.detection import detect_language
from backtalk.text.languages import base_language, closest_codes, identity, script_of


def _usual_code(code: str) -> str:
    """LibreTranslate names a script only for Chinese, and a region only for Brazil. A bare `zh` stays as it is."""
    language, script, territory = identity(code)
    if language == "zh" and code.lower() != "zh":
        return f"zh-{script}"
    return "pt-BR" if (language, territory) == ("pt", "BR") else language


def listed_codes(projects: Projects) -> dict[str, str]:
    """Return the code that clients see for each code in the settings, sources first.

    Two targets or two sources that would get the same code, such as `de` and `de-CH`, keep their regions and scripts.
    """
    listed: dict[str, str] = {}
    for codes in zip(*(pair_of(each.workspace) for each in projects.services), strict=True):
        variants = Counter(usual for usual, _ in {(_usual_code(code), identity(code)) for code in codes})
        for code in codes:
            language, script, territory = identity(code)
            full = "-".join(filter(None, (language, script if script != script_of(language) else None, territory)))
            listed[code] = full if variants[_usual_code(code)] > 1 else listed.get(code, _usual_code(code))
    return listed


def detect(projects: Projects, texts: Sequence[str], among: Sequence[Service]) -> tuple[str, float]:
    """Return the listed code of the texts' language, and the confidence. The sources of `among` are expected."""
    listed = listed_codes(projects)
    code, confidence = detect_language("\n".join(texts), [each.workspace.settings.source_language for each in among])
    same_language = (name for each, name in listed.items() if base_language(each) == code)
    return listed.get(code) or next(same_language, code), confidence


def is_same_language(projects: Projects, source: str, target: str) -> bool:
    codes = listed_codes(projects)
    return bool(found := closest_codes(source, codes)) and found == closest_codes(target, codes)


def find_project(projects: Projects, source: str, target: str) -> Service:
    """Return the project for the pair, or raise an error in LibreTranslate's words."""
    if found := projects.matching(source, target):
        return found[0]
    codes = listed_codes(projects)
    pairs = ", ".join("→".join(codes[code] for code in pair_of(each.workspace)) for each in projects.services)
    unknown = [
        code for code, fits in ((source, (source, None)), (target, (None, target))) if not projects.matching(*fits)
    ]
    problem = (
        f"{unknown[0]} is not supported" if unknown else f"{target} is not available as a target language from {source}"
    )
    raise HTTPException(400, f"{problem}. This server translates {pairs}." if projects.several else problem)
