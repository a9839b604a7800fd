"""The guards on the translations of a running trial. They are checked again and again, so their test is sequential."""

from collections.abc import Mapping
from typing import NamedTuple

from backtalk.evidence.sequential import sign_test
from backtalk.evidence.verdict.guards import CheckedOutput, defect_guards, expected_lengths, length_guard
from backtalk.results import Guard

_LEVEL = 0.005
# The overall length has no test of significance, so it is compared only on this many lines or more.
_MIN_LINES_FOR_LENGTH = 200


class CheckedLine(NamedTuple):
    source_length: int
    candidate: CheckedOutput
    baseline: CheckedOutput


def live_guards(lines: Mapping[str, CheckedLine]) -> list[Guard]:
    if not lines:
        return []
    candidate = {key: line.candidate for key, line in lines.items()}
    baseline = {key: line.baseline for key, line in lines.items()}
    expected = expected_lengths({key: line.source_length for key, line in lines.items()}, baseline)
    guards = defect_guards(expected, candidate, baseline, lambda broken, fixed: sign_test(broken, fixed) < _LEVEL)
    return guards + [length_guard(expected, candidate, baseline)] * (len(lines) >= _MIN_LINES_FOR_LENGTH)
