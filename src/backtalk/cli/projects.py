"""The commands that set up and maintain a project: `demo`, `init`, `pretrain`, `status`, `backup` and `prune`."""

import shlex
from functools import partial
from itertools import count
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from backtalk.cli.options import (
    ENGINE_HELP,
    HERE,
    URL_HELP,
    Directory,
    Encoding,
    Json,
    KeyVariable,
    Minutes,
    Overrides,
    Seed,
    SourceLanguage,
    Style,
    TargetLanguage,
    open_project,
    parse_pairs,
)
from backtalk.cli.output import TerminalProgress, named, print_note, show, table, verdict_lines
from backtalk.project import Project, standalone


def demo(
    directory: Annotated[Path | None, Option("-C", metavar="DIR", help="The folder for the demo's project.")] = None,
    as_json: Json = False,
) -> None:
    """Run the whole feedback loop on t5-small, with simulated feedback on a bundled, model-written sample."""
    from backtalk.workflows.demo import CORRECTED, LANGUAGES, MODEL, SIMILAR, write_correction, write_demo_files

    if directory is None or (directory.is_dir() and any(directory.iterdir())):
        names = (f"backtalk-demo-{number}" if number > 1 else "backtalk-demo" for number in count(1))
        directory = next(path for name in names if not (path := (directory or HERE) / name).exists())
    source, target = LANGUAGES
    project = Project.init(
        directory, model=MODEL, source_language=source, target_language=target, progress=TerminalProgress()
    )
    print_note(f"A bicycle shop wants {MODEL} to use its terms and say “du”.")
    lines = [CORRECTED[0], *SIMILAR]
    alone = project.translate(lines)
    project.import_files(write_correction(project.path))
    print_note(f"One correction takes effect at once, with no training: “{CORRECTED[0]}” is now “{CORRECTED[1]}”")
    for line, before, after in zip(lines, alone, project.translate(lines), strict=True):
        print_note(f"  {line}\n    before: {before}\n    after:  {after}")
    print_note("Training goes further. Simulating the feedback of the shop's users.")
    feedback, dev = write_demo_files(project.path, partial(project.translate, memory=False))
    print_note(f"Imported {project.import_files(feedback).imported} records from {feedback}.")
    result = project.learn(dev=dev)
    command = f"echo 'Can you send us a photo of your bike?' | backtalk translate -C {shlex.quote(str(directory))}"
    show(result, as_json, *verdict_lines(result), f"Try it: {command}")


def init(
    folder: Annotated[Path, Argument(metavar="DIR", help="The folder for the new project.")] = HERE,
    *,
    model: Annotated[
        str | None, Option(metavar="M", help="A name on the Hugging Face Hub, a folder, or a model of --engine.")
    ] = None,
    source_language: SourceLanguage,
    target_language: TargetLanguage,
    engine: Annotated[str | None, Option(metavar="E", help=ENGINE_HELP)] = None,
    url: Annotated[str | None, Option(metavar="U", help=URL_HELP)] = None,
    key_variable: KeyVariable = None,
    style: Style = None,
    directory: Annotated[Path, Option("-C", metavar="DIR", help="The folder that DIR is relative to.")] = HERE,
    as_json: Json = False,
) -> None:
    """Create a project. This loads no weights, and contacts no service."""
    path = directory / folder
    project = Project.init(
        path,
        model=model,
        source_language=source_language,
        target_language=target_language,
        engine=engine,
        url=url,
        key_variable=key_variable,
        style=style,
    )
    show(project.status(), as_json, f"Created {path}. Next: backtalk import -C {shlex.quote(str(path))} FILE")


def pretrain(
    files: Annotated[list[Path], Argument(metavar="FILE...", help="Sources with references.")],
    out: Annotated[Path, Option(metavar="DIR", help="The folder for the new model.")],
    source_language: SourceLanguage,
    target_language: TargetLanguage,
    dev: Annotated[Path | None, Option(metavar="FILE", help="References to choose the checkpoint on.")] = None,
    seed: Seed = None,
    minutes: Minutes = None,
    settings: Overrides = None,
    directory: Annotated[Path, Option("-C", metavar="DIR", help="The folder that --out is relative to.")] = HERE,
    encoding: Encoding = None,
    as_json: Json = False,
) -> None:
    """Train a recurrent translation model from scratch, for a language pair that has no model."""
    result = standalone.pretrain(
        *files,
        out=directory / out,
        source_language=source_language,
        target_language=target_language,
        dev=dev,
        seed=seed or 0,
        minutes=minutes,
        settings=parse_pairs("--set", settings),
        encoding=encoding,
        progress=TerminalProgress(),
    )
    scores = " and ".join(f"{value:.1f} {name}" for name, value in result.scores.items())
    init = ["backtalk", "init", "DIR", "--model", str(directory / out), "--from", source_language, "--to"]
    show(
        result,
        as_json,
        f"Trained on {result.learned:,} pairs. The model scores {scores} on {result.held_out:,} held-out lines.",
        *(f"{count:,} set aside: {reason}." for reason, count in result.set_aside.items()),
        f"Report: {result.report}",
        f"Next: {shlex.join([*init, target_language])}",
    )


def status(directory: Directory = HERE, as_json: Json = False) -> None:
    """Show the record counts, the current version and the recommended next step."""
    result = open_project(directory).status()
    kinds = ", ".join(f"{kind} {number:,}" for kind, number in result.kinds.items())
    rows = [
        ["Model", f"{named(result.model, result.engine)}, {result.source_language} to {result.target_language}"],
        ["Current", f"version {result.current}" + (" (automatic promotion is paused)" if result.paused else "")],
        ["Records", f"{result.records:,}" + (f" ({kinds})" if kinds else "")],
    ]
    if result.awaiting_approval:
        rows.append(["Waiting", f"{result.awaiting_approval:,} records with a visitor's text await approval"])
    for usage in result.usage:
        sent = f"{usage.requests:,} requests ({usage.failures:,} failed), {usage.characters:,} characters"
        tokens = f", {usage.input_tokens:,} tokens in and {usage.output_tokens:,} out" * bool(usage.input_tokens)
        rows.append(["Usage", f"{named(usage.model, usage.engine)}: {sent}{tokens}"])
    rows += [["Damage", damage] for damage in result.damage]
    if any(result.parts.values()):
        rows.append(["Sources", ", ".join(f"{part} {number:,}" for part, number in result.parts.items())])
    for each in result.imports[-10:]:
        retracted = f", {each.retracted:,} retracted" if each.retracted else ""
        rows.append([f"Import {each.number}", f"{each.name}, {each.time[:10]}: {each.records:,} records{retracted}"])
    show(result, as_json, *table([*rows, ["Next", result.next_step]]))


def backup(
    file: Annotated[Path, Argument(metavar="FILE", help="A .tar or .tar.gz archive; any other name gives a ZIP.")],
    directory: Directory = HERE,
    as_json: Json = False,
) -> None:
    """Archive a consistent copy of the project, even while it is in use. To restore it, unpack the archive."""
    result = open_project(directory).backup(file)
    show(result, as_json, f"Wrote {result.path}. Records: {result.records:,}. Versions: {len(result.versions)}.")


def prune(
    directory: Directory = HERE,
    keep: Annotated[int, Option(metavar="N", help="Keep the N newest models of each kind, and those in use.")] = 3,
    dry_run: Annotated[bool, Option("--dry-run", help="Only list what would be removed.")] = False,
    as_json: Json = False,
) -> None:
    """Remove old versions and other models, and the checkpoint of an unfinished run."""
    result = open_project(directory).prune(keep=keep, dry_run=dry_run)
    nouns = ("version", "estimator", "marker", "corrector")
    removed = [f"{noun} {number}" for noun in nouns for number in getattr(result, f"{noun}s")]
    removed += ["the unfinished run"] * result.run
    listed = ", ".join(removed) or ("only caches and temporary files" if result.bytes else "nothing")
    show(result, as_json, f"{'Would remove' if dry_run else 'Removed'} {listed}: {result.bytes / 1e6:,.0f} MB.")
