"""Scores and verdicts, as lines for a terminal."""

from collections.abc import Mapping

from backtalk.cli.output import table
from backtalk.results import Interval, Judgement, Score


def _with_interval(value: float, interval: Interval, form: str = ".1f") -> str:
    return f"{value:{form}} [{interval[0]:{form}}, {interval[1]:{form}}]"


def score_lines(scores: Mapping[str, Score], version: int, against: int | None) -> list[str]:
    rows = [["", f"version {version}", *([] if against is None else [f"version {against}", "difference", "p"])]]
    for name, score in scores.items():
        row = [name, _with_interval(score.value, score.interval)]
        if other := score.against:
            difference = _with_interval(other.difference, other.difference_interval, "+.1f")
            row += [_with_interval(other.value, other.interval), difference, f"{other.p:.2g}"]
        rows.append(row)
    return table(rows)


def _indirect_lines(result: Judgement) -> list[str]:
    rows = [["", f"version {result.version}", f"version {result.against}", "difference", "sources"]]
    for each in result.indirect:
        difference = _with_interval(each.value - each.against, each.difference_interval, "+.2f")
        size = "" if each.effective_size is None else f" (effective size {each.effective_size:.0f})"
        value = _with_interval(each.value, each.interval, ".2f")
        rows.append([each.name, value, f"{each.against:.2f}", difference, f"{each.sources:,}{size}"])
    return table(rows)


def verdict_lines(result: Judgement) -> list[str]:
    outcome = "and is now the current version" if result.promoted else "and the current version stays"
    lines = [f"Version {result.version} is {result.verdict}, {outcome}.", *(f"  {line}" for line in result.reasons)]
    if result.scores:
        lines += ["", *score_lines(result.scores, result.version, result.against)]
    if result.keep:
        lines += ["", "On the keep set:", *score_lines(result.keep, result.version, 0)]
    if result.indirect:
        lines += ["", "Indirect evidence, which promotes nothing:", *_indirect_lines(result)]
    notes = [f"{count:,} set aside: {reason}." for reason, count in result.set_aside.items()]
    if result.unwritable:
        notes.append(f"The model cannot write, and was not taught: {' '.join(list(result.unwritable)[:20])}")
    return [*lines, "", *notes, *result.notes, f"Report: {result.report}"]
