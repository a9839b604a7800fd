"""Line-aligned text files: source and reference, or source, translation and correction."""

from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path

from backtalk.errors import InputError
from backtalk.formats.bilingual.languages import language_of, require_pair_language, side_of, split_name
from backtalk.formats.files.textfile import TextFile, load
from backtalk.formats.rows import BadRow, Input, ReadOptions, Row, make_row

ROLES = {2: ("source", "reference"), 3: ("source", "translation", "correction")}


def detect_group(paths: Sequence[Path], options: ReadOptions) -> list[Path]:
    """Return the paths that are named for a language, if there are several. Alone, `feedback_de.txt` may be a table."""
    codes = {path: code for path in paths if (code := language_of(path, options))}
    return list(codes) if len(codes) > 1 and any(side_of(code, options) for code in codes.values()) else []


def read_group(paths: Sequence[Path], options: ReadOptions) -> Iterator[Input]:
    """Yield an input for each pair of files that share a stem. If not all are paired, all files form one input."""
    for path in paths:
        require_pair_language(path, options)
    by_name: dict[Path, list[Path]] = {}
    for path in paths:
        by_name.setdefault(path.parent / split_name(path)[0], []).append(path)
    paired = all(len(group) == 2 for group in by_name.values())
    for group in by_name.values() if paired else [paths]:
        yield _read_aligned(group, options)


def with_sibling(path: Path, options: ReadOptions) -> list[Path]:
    """Return this file, and the file in the same folder that holds the project's other language."""
    stem, code = split_name(path)
    sides = {"source", "target"} - {side_of(code, options)}
    if len(sides) == 2:
        pair = f"NAME.{options.source_language} and NAME.{options.target_language}"
        raise InputError(f"{path} is not named for either of the project's languages; call the pair {pair}.")
    named = ((other, *split_name(other)) for other in path.parent.iterdir() if other.name.startswith(stem))
    siblings = sorted(other for other, name, code in named if name == stem and side_of(code, options) in sides)
    if len(siblings) > 1:
        raise InputError(f"{path} could pair with {' or '.join(map(str, siblings))}; move all but one away.")
    if not siblings:
        language = options.source_language if "source" in sides else options.target_language
        raise InputError(f"{path} is half of a pair; put {stem}.{language} beside it.")
    return [path, *siblings]


def aligned_lines(files: Sequence[TextFile]) -> Iterator[tuple[str, tuple[str, ...]]]:
    """Return the place and the lines for each line number at which at least one file has text."""
    counts = [sum(1 for _ in file.lines()) for file in files]
    # Blank lines at the end of a file do not affect the alignment.
    if any(line.strip() for file in files for line in islice(file.lines(), min(counts), None)):
        sizes = ", ".join(f"{file.name} has {count:,}" for file, count in zip(files, counts, strict=True))
        raise InputError(f"The files must have the same number of lines, but {sizes}.")
    numbered = enumerate(zip(*(file.lines() for file in files), strict=False), 1)
    name = group_name(files)
    return ((f"{name}, line {number}", lines) for number, lines in numbered if "".join(lines).strip())


def group_name(files: Sequence[TextFile]) -> str:
    """Return the name of files that are read together."""
    return " + ".join(file.name for file in files)


def _read_aligned(paths: Sequence[Path], options: ReadOptions) -> Input:
    if len(paths) not in ROLES or len(set(paths)) < len(paths):
        raise InputError(
            "Parallel text is two different files (source, reference) or three (source, translation, "
            f"correction), but got: {', '.join(map(str, paths))}."
        )
    sides = {path: side_of(split_name(path)[1], options) for path in paths}
    # The sort is stable, so the order given decides whatever the names leave open.
    ordered = sorted(paths, key=lambda path: sides[path] != "source")
    if len(paths) == 2 and sides[ordered[0]] == "target":
        ordered.reverse()
    if sides[ordered[0]] == "target" or sides[ordered[1]] == "source":
        raise InputError(
            f"Exactly one of {', '.join(map(str, paths))} must be the source, in "
            f"{options.source_language}, but their names say otherwise."
        )
    roles = ROLES[len(paths)]
    files = [load(path, options.encoding) for path in ordered]
    notes = [note for file in files for note in file.notes]
    if len(paths) == 3 or not any(sides.values()):
        read_as = ", ".join(f"{path} as the {role}" for path, role in zip(ordered, roles, strict=True))
        notes.append(f"Going by their order, read {read_as}.")
    return Input(group_name(files), (_row(*line, roles) for line in aligned_lines(files)), notes)


def _row(place: str, lines: tuple[str, ...], roles: tuple[str, ...]) -> Row | BadRow:
    if not lines[-1].strip():
        return BadRow(place, f"the {roles[-1]} is empty")
    return make_row(place, dict(zip(roles, lines, strict=True)))
