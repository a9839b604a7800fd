"""Choosing the tag by which a model knows a language: `de` may be `deu_Latn`, `de_DE`, `>>deu<<` or `<2de>`."""

import re
from collections.abc import Iterable
from dataclasses import dataclass

from babel.core import get_global

from backtalk.errors import InputError
from backtalk.text.languages import base_language, find_tag, script_of, stated_script

# Codes that name one variety of a language. `pob` and `ns` are not standard: OPUS-MT and M2M100 use them.
_VARIETIES = {
    "pob": "pt_BR",
    "mol": "ro_MD",
    "prs": "fa_AF",
    "swc": "sw_CD",
    "cnr": "sr_Latn_ME",
    "sh": "sr_Latn",
    "hbs": "sr_Latn",
    "ns": "nso",
}
# If a model lacks a language's code, it may have the code of the language's standard form or of its macrolanguage.
_SUBSTITUTES = {"no": "nb", "nb": "no", "ps": "pbt", "qu": "quy", "ff": "fuv", "tw": "ak"}
_MACROLANGUAGES = {"nn": ("no", "nor"), "id": ("msa",), "yue": ("zh", "zho"), "hr": ("sh", "hbs"), "bs": ("sh", "hbs")}


@dataclass(frozen=True)
class _Language:
    """A project's code or a model's tag. `script` is the usual one if the code states none."""

    code: str
    language: str
    script: str | None
    region: str | None
    states_script: bool


def _parse(tag: str) -> _Language:
    code = bare_code(tag).replace("-", "_")
    first, separator, rest = code.partition("_")
    full = _VARIETIES.get(first.lower(), first) + separator + rest
    # Babel takes Twi for Akan, but NLLB has both.
    language = "tw" if first.lower() in ("tw", "twi") else base_language(full)
    script, region = script_of(full), re.search(r"_([A-Z]{2}|\d{3})(?:_|$)", full.upper())
    return _Language(
        code.lower(), language, "Kore" if script == "Hang" else script, region and region[1], bool(stated_script(full))
    )


def bare_code(tag: str) -> str:
    return tag.removeprefix("<2").strip("_<>")


def choose_tag(code: str, tags: Iterable[str], *, first_release: bool = False) -> str | None:
    """Return the tag that fits the code best, or None if there is none for its language and script.

    A version that the first release trained keeps the tag that it was trained with.
    """
    tags = sorted(tags)
    if first_release and (trained_with := find_tag(code, tags)):
        return trained_with
    wanted = _parse(code)
    languages = wanted.language, _SUBSTITUTES.get(wanted.language)

    def distance(tag: str) -> tuple[bool, ...]:
        has = _parse(tag)
        return (
            has.code != wanted.code,
            has.language != wanted.language,
            has.region not in (wanted.region, None),
            has.region != wanted.region,
            has.code in _VARIETIES,
            has.states_script != (wanted.states_script or wanted.language == "zh"),
        )

    fitting = (
        tag for tag in tags if (has := _parse(tag)).language in languages and has.script in (wanted.script, None)
    )
    return min(fitting, key=distance, default=None)


def require_tag(code: str, tags: Iterable[str], *, first_release: bool = False) -> str:
    tags = list(tags)
    if (tag := choose_tag(code, tags, first_release=first_release)) is not None:
        return tag
    # Some models have hundreds of tags, so name only those for other scripts if there are any.
    listed = [each for each in tags if _parse(each).language == _parse(code).language] or tags
    raise InputError(
        f"This model has no tag for the language {code}. Choose another model, or use one of its "
        f"codes in backtalk.toml: {', '.join(sorted(map(bare_code, listed)))}."
    )


def may_include(name: str | None, code: str) -> bool:
    """Return whether a side of an OPUS-MT model, such as `fra`, `da+sv` or `gmw`, may include the language.

    The members of a group such as `gmw`, `ROMANCE` or `mul` are not known, so a group may include any language.
    """
    members = [member for member in re.split(r"\+|_(?=[a-z])", name or "") if member]
    known = get_global("likely_subtags")
    if not members or not all(member[0].islower() and _parse(member).language in known for member in members):
        return True
    wanted = _parse(code).language
    return any(
        _parse(member).language in (wanted, _SUBSTITUTES.get(wanted)) or member in _MACROLANGUAGES.get(wanted, ())
        for member in members
    )
