"""`rerank train` and `rerank apply`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from backtalk.cli.options import HERE, Changes, Directory, Encoding, Json, Seed, parse_pairs
from backtalk.cli.output import TerminalProgress, show, show_texts
from backtalk.project.standalone import rerank, train_reranker

app = Typer(help="Learn to pick the best of another system's candidates. Needs no project.", no_args_is_help=True)

Lists = Annotated[Path, Argument(metavar="NBEST", help="N-best lists, JSON Lines of candidates, or forests.")]
Grammar = Annotated[Path | None, Option(metavar="FILE", help="NBEST holds sentences, to be parsed with these rules.")]


@app.command()
def train(
    file: Lists,
    out: Annotated[Path, Option(metavar="WEIGHTS", help="The file to write.")],
    method: Annotated[str | None, Option(metavar="M", help="pr, er, ce, szo, dpm, dc or full.")] = None,
    references: Annotated[Path | None, Option(metavar="FILE", help="Simulated raters answer from these.")] = None,
    feedback: Annotated[Path | None, Option(metavar="FILE", help="Real records, in place of --references.")] = None,
    sources: Annotated[Path | None, Option(metavar="FILE", help="The lists' sources, to place records by.")] = None,
    grammar: Grammar = None,
    dev: Annotated[Path | None, Option(metavar="NBEST", help="Other lists, to stop early on.")] = None,
    dev_references: Annotated[Path | None, Option(metavar="FILE", help="The references of --dev.")] = None,
    start: Annotated[Path | None, Option(metavar="WEIGHTS", help="The weights to start from.")] = None,
    seed: Seed = None,
    settings: Changes = None,
    directory: Directory = HERE,
    encoding: Encoding = None,
    as_json: Json = False,
) -> None:
    """Learn weights for the candidates' features."""
    result = train_reranker(
        file,
        out=out,
        method=method,
        references=references,
        feedback=feedback,
        sources=sources,
        grammar=grammar,
        dev=dev,
        dev_references=dev_references,
        start=start,
        project=directory,
        seed=seed or 0,
        settings=parse_pairs("--set", settings),
        encoding=encoding,
        progress=TerminalProgress(),
    )
    taught = f"{result.judgements:,}{' simulated' * result.simulated} judgements" if result.judgements else "references"
    gains = {"that it learned from": result.tuned, "that it was stopped on": result.held_out}
    show(
        result,
        as_json,
        f"Wrote {result.features:,} weights to {out}. `{result.method}` learned them from {taught}.",
        *(
            f"BLEU went from {gain.before:.2f} to {gain.after:.2f} on the {gain.sentences:,} sentences {which}."
            for which, gain in gains.items()
            if gain
        ),
    )


@app.command()
def apply(
    file: Lists,
    weights: Annotated[Path, Option("--weights", metavar="WEIGHTS", help="From `rerank train`, or a decoder's.")],
    grammar: Grammar = None,
    directory: Directory = HERE,
    encoding: Encoding = None,
    as_json: Json = False,
) -> None:
    """Print the best text of each list, one to a line."""
    show_texts(
        rerank(
            file, weights=weights, grammar=grammar, project=directory, encoding=encoding, progress=TerminalProgress()
        ),
        as_json,
    )
