"""Printing results, scores and verdicts to standard output, and notes and progress to standard error."""

import json
import re
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import asdict
from typing import Any

from backtalk.progress import Progress, ProgressCallback
from backtalk.results import Interval, Judgement, Score

_LOG_EVERY_SECONDS = 20


def _printable(text: str) -> str:
    """Escape control characters, so that escape sequences in users' text cannot reach the terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda match: f"\\x{ord(match[0]):02x}", text)


def print_note(message: str) -> None:
    print(_printable(message), file=sys.stderr, flush=True)


def show(result: Any, as_json: bool, *lines: str) -> None:
    """Print a result (or a list of results) as JSON if `as_json` is set, and otherwise print `lines`."""
    if as_json:
        fields = [asdict(each) for each in result] if isinstance(result, list) else asdict(result)
        print(json.dumps(fields, ensure_ascii=False, default=str, indent=2))
    else:
        print(_printable("\n".join(lines)))


def show_texts(texts: Sequence[str], as_json: bool) -> None:
    """Print each text on one line, or print all texts as a JSON list."""
    print(json.dumps(texts, ensure_ascii=False) if as_json else "\n".join(" ".join(t.splitlines()) for t in texts))


def named(model: str, engine: str) -> str:
    """Return a model's name, with its engine if that is a service."""
    return model if engine in ("local", model) else f"{model} ({engine})"


def table(rows: Sequence[Sequence[str]]) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return ["  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=True)).rstrip() for row in rows]


class TerminalProgress(Progress):
    """Shows progress bars on a terminal. If standard error is redirected, prints an occasional line."""

    def note(self, message: str) -> None:
        print_note(message)

    @contextmanager
    def task(self, description: str) -> Iterator[ProgressCallback]:
        if not sys.stderr.isatty():
            yield _log_lines(description)
            return
        from rich import progress
        from rich.console import Console

        remaining = progress.TimeRemainingColumn(elapsed_when_finished=True)
        columns = (*progress.Progress.get_default_columns()[:-1], remaining)
        with progress.Progress(*columns, console=Console(stderr=True), speed_estimate_period=300) as bar:
            task = bar.add_task(description, total=1)
            yield lambda share: bar.update(task, completed=share)
            bar.update(task, completed=1)


def _log_lines(description: str) -> ProgressCallback:
    print_note(description)
    first: tuple[float, float] | None = None
    logged_at = time.monotonic()

    def advance(share: float) -> None:
        nonlocal first, logged_at
        now = time.monotonic()
        first = first or (now, share)
        if now - logged_at >= _LOG_EVERY_SECONDS and first[1] < share < 1:
            seconds_left = round((now - first[0]) * (1 - share) / (share - first[1]))
            print_note(f"  {share:.0%}, {seconds_left // 60}:{seconds_left % 60:02} left")
            logged_at = now

    return advance


def _with_interval(value: float, interval: Interval, spec: str = ".1f") -> str:
    return f"{value:{spec}} [{interval[0]:{spec}}, {interval[1]:{spec}}]"


def score_lines(scores: Mapping[str, Score], version: int | str, against: int | str | None) -> list[str]:
    """Return a table of scores. `version` and `against` are numbers of versions, or other headings."""
    first, second = (f"version {each}" if isinstance(each, int) else each or "" for each in (version, against))
    rows = [["", first, *([] if against is None else [second, "difference", "p"])]]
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
    if result.alone:
        lines += [
            "",
            "Without the memory and the glossary:",
            *score_lines(result.alone, result.version, result.against),
        ]
    if result.without_near_copies:
        apart = score_lines(result.without_near_copies, result.version, result.against)
        lines += ["", "Without the near copies of training sources:", *apart]
    if result.keep:
        lines += ["", "On the keep set:", *score_lines(result.keep, result.version, 0)]
    if result.indirect:
        lines += ["", "Indirect evidence, which does not decide promotion:", *_indirect_lines(result)]
    notes = [f"{count:,} set aside: {reason}." for reason, count in result.set_aside.items()]
    if result.unwritable:
        characters = " ".join(list(result.unwritable)[:20])
        notes.append(f"The model cannot write these characters, and was not trained on them: {characters}")
    return [*lines, "", *notes, *result.notes, f"Report: {result.report}"]
