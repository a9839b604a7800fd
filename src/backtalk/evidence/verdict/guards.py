"""Checks for harm that an average score can hide. Any one of them can veto a promotion."""

from collections import defaultdict
from collections.abc import Callable, Mapping
from statistics import median
from typing import NamedTuple

from scipy.special import bdtr

from backtalk.evidence.verdict.held_out import References
from backtalk.results import Guard, Score
from backtalk.text import defects
from backtalk.text.segments import Translation

Outputs = Mapping[str, Translation]
"""A version's translation of each source."""

_MIN_SHARE = 0.01
_SIGN_TEST_P = 0.05
_SLACK_CHARACTERS = 10
_LENGTH_RANGE = (0.8, 1.25)
_LENGTH_TOLERANCE = 0.05
_DEFECTS = (
    "empty",
    "copied",
    "repeating",
    "wrong language",
    "far too short",
    "far too long",
    "lost numbers",
    "lost placeholders",
)


class CheckedOutput(NamedTuple):
    """What the guards need to know about a translation: its length, and its defects apart from its length."""

    length: int
    defects: list[str]


def check_output(source: str, output: Translation, language: str) -> CheckedOutput:
    found = {
        "empty": defects.is_empty(source, output.text),
        "copied": defects.is_copy(source, output.text),
        "repeating": output.cut or defects.is_repeating(source, output.text),
        "wrong language": defects.is_wrong_language(output.text, language),
        "lost numbers": defects.loses_numbers(source, output.text),
        "lost placeholders": output.repaired or defects.loses_placeholders(source, output.text),
    }
    return CheckedOutput(len(output.text), [name for name, applies in found.items() if applies])


def expected_lengths(source_lengths: Mapping[str, int], baseline: Mapping[str, CheckedOutput]) -> dict[str, float]:
    """Estimate the length of each line's translation, by the baseline's median length ratio."""
    ratio = median(baseline[line].length / max(1, length) for line, length in source_lengths.items())
    return {line: ratio * length for line, length in source_lengths.items()}


def output_guards(lines: References, candidate: Outputs, baseline: Outputs, language: str) -> list[Guard]:
    """Count the broken lines of each kind in both versions' outputs, and compare their overall length."""
    if not lines:
        return []
    now, before = ({s: check_output(s, each[s], language) for s in lines} for each in (candidate, baseline))
    expected = expected_lengths({source: len(source) for source in lines}, before)
    expected |= {source: median(map(len, references)) for source, references in lines.items() if references}
    return [*defect_guards(expected, now, before), length_guard(expected, now, before)]


def _is_beyond_chance(broken: int, fixed: int) -> bool:
    return bool(bdtr(fixed, broken + fixed, 0.5) < _SIGN_TEST_P)


def defect_guards(
    expected: Mapping[str, float],
    candidate: Mapping[str, CheckedOutput],
    baseline: Mapping[str, CheckedOutput],
    beyond_chance: Callable[[int, int], bool] = _is_beyond_chance,
) -> list[Guard]:
    """Return a `count_guard` for each kind of defect. `expected` has each line's expected length."""
    now, before = _lines_by_defect(expected, candidate), _lines_by_defect(expected, baseline)
    return [count_guard(name, len(expected), now[name], before[name], beyond_chance) for name in _DEFECTS]


def _lines_by_defect(expected: Mapping[str, float], outputs: Mapping[str, CheckedOutput]) -> dict[str, set[str]]:
    lines = defaultdict(set)
    for line, (length, found) in outputs.items():
        too_short, too_long = (
            2 * length + _SLACK_CHARACTERS < expected[line],
            length > 2 * expected[line] + _SLACK_CHARACTERS,
        )
        for name in found + ["far too short"] * too_short + ["far too long"] * too_long:
            lines[name].add(line)
    return lines


def count_guard(
    name: str,
    lines: int,
    now: set[str],
    before: set[str],
    beyond_chance: Callable[[int, int], bool] = _is_beyond_chance,
) -> Guard:
    """Compare the lines whose translations have a defect in the candidate's outputs and in the baseline's.

    `beyond_chance` takes the numbers of lines that only the candidate and only the baseline gets wrong.
    """
    broken, fixed = len(now - before), len(before - now)
    objects = broken - fixed >= _MIN_SHARE * lines and beyond_chance(broken, fixed)
    return Guard(
        name, len(now), len(before), objects, f"{len(now)} of {lines} lines, compared with {len(before)} before"
    )


def length_guard(
    expected: Mapping[str, float], candidate: Mapping[str, CheckedOutput], baseline: Mapping[str, CheckedOutput]
) -> Guard:
    total = max(1.0, sum(expected.values()))
    now, before = (sum(outputs[line].length for line in expected) / total for outputs in (candidate, baseline))
    low, high = _LENGTH_RANGE
    objects = not low <= now <= high and abs(now - 1) > abs(before - 1) + _LENGTH_TOLERANCE
    detail = f"{now:.0%} of the expected length, compared with {before:.0%} before"
    return Guard("overall length", now, before, objects, detail)


def keep_guards(scores: Mapping[str, Score], limit: float) -> list[Guard]:
    """Return a guard per metric, which objects if the keep set lost more than `limit` points since version 0."""
    return [
        Guard(
            f"general {name}",
            score.value,
            score.against.value,
            -score.against.difference > limit,
            f"{score.value:.1f} on the keep set, compared with {score.against.value:.1f} for version 0; "
            f"a loss of at most {limit:g} is allowed",
        )
        for name, score in scores.items()
        if score.against
    ]
