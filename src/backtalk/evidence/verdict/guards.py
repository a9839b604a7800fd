"""Checks for harm that an average score can hide. Any one of them can veto a promotion."""

from collections.abc import Callable, Mapping
from statistics import median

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


def _expected_lengths(lines: References, baseline: Outputs) -> dict[str, float]:
    """Return each line's expected length: that of its references, or else by the baseline's median length ratio."""
    length_ratio = median(len(baseline[source].text) / max(1, len(source)) for source in lines)
    return {
        source: median(map(len, references)) if references else length_ratio * len(source)
        for source, references in lines.items()
    }


def output_guards(lines: References, candidate: Outputs, baseline: Outputs, language: str) -> list[Guard]:
    """Count the broken lines of each kind in both versions' outputs, and compare their overall length."""
    if not lines:
        return []
    expected = _expected_lengths(lines, baseline)
    checks: dict[str, Callable[[str, Translation], bool]] = {
        "empty": lambda source, output: defects.is_empty(source, output.text),
        "copied": lambda source, output: defects.is_copy(source, output.text),
        "repeating": lambda source, output: output.cut or defects.is_repeating(source, output.text),
        "wrong language": lambda _, output: defects.is_wrong_language(output.text, language),
        "far too short": lambda source, output: 2 * len(output.text) + _SLACK_CHARACTERS < expected[source],
        "far too long": lambda source, output: len(output.text) > 2 * expected[source] + _SLACK_CHARACTERS,
        "lost numbers": lambda source, output: defects.loses_numbers(source, output.text),
        "lost placeholders": lambda source, output: output.repaired or defects.loses_placeholders(source, output.text),
    }
    guards = [
        count_guard(name, len(lines), *({s for s in lines if is_broken(s, each[s])} for each in (candidate, baseline)))
        for name, is_broken in checks.items()
    ]
    return [*guards, _length_guard(expected, candidate, baseline)]


def count_guard(name: str, lines: int, now: set[str], before: set[str]) -> Guard:
    """Compare the sources whose translations have a defect in the candidate's outputs and in the baseline's."""
    broken, fixed = len(now - before), len(before - now)
    beyond_chance = bdtr(fixed, broken + fixed, 0.5) < _SIGN_TEST_P
    objects = bool(broken - fixed >= _MIN_SHARE * lines and beyond_chance)
    return Guard(
        name, len(now), len(before), objects, f"{len(now)} of {lines} lines, compared with {len(before)} before"
    )


def _length_guard(expected: Mapping[str, float], candidate: Outputs, baseline: Outputs) -> Guard:
    total = max(1.0, sum(expected.values()))
    now, before = (sum(len(outputs[source].text) for source in expected) / total for outputs in (candidate, baseline))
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
