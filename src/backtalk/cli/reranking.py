"""The commands `rerank train` and `rerank apply`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from backtalk.cli.options import HERE, Directory, Encoding, Json, Overrides, Seed, parse_pairs
from backtalk.cli.output import TerminalProgress, show, show_texts
from backtalk.project.standalone import rerank, train_reranker

app = Typer(help="Rerank another system's candidate translations. Needs no project.", no_args_is_help=True)

NbestFile = Annotated[Path, Argument(metavar="NBEST", help="N-best lists, JSON Lines of candidates, or forests.")]
Grammar = Annotated[Path | None, Option(metavar="FILE", help="Parse the sentences in NBEST with this grammar.")]


@app.command()
def train(
    file: NbestFile,
    out: Annotated[Path, Option(metavar="WEIGHTS", help="The file to write the weights to.")],
    method: Annotated[str | None, Option(metavar="M", help="pr, er, ce, szo, dpm, dc or full.")] = None,
    references: Annotated[Path | None, Option(metavar="FILE", help="References for simulated raters.")] = None,
    feedback: Annotated[Path | None, Option(metavar="FILE", help="Real feedback, instead of --references.")] = None,
    sources: Annotated[Path | None, Option(metavar="FILE", help="Sources, to match feedback to lists.")] = None,
    grammar: Grammar = None,
    dev: Annotated[Path | None, Option(metavar="NBEST", help="Held-out lists, for early stopping.")] = None,
    dev_references: Annotated[Path | None, Option(metavar="FILE", help="The references of --dev.")] = None,
    start: Annotated[Path | None, Option(metavar="WEIGHTS", help="The weights to start from.")] = None,
    seed: Seed = None,
    settings: Overrides = None,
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
    signal = f"{result.judgements:,}{' simulated' * result.simulated} judgements" if result.judgements else "references"
    gains = {"used for training": result.tuned, "used for early stopping": result.held_out}
    show(
        result,
        as_json,
        f"Wrote {result.features:,} weights to {out}. `{result.method}` learned them from {signal}.",
        *(
            f"BLEU went from {gain.before:.2f} to {gain.after:.2f} on the {gain.sentences:,} sentences {which}."
            for which, gain in gains.items()
            if gain
        ),
    )


@app.command()
def apply(
    file: NbestFile,
    weights: Annotated[Path, Option("--weights", metavar="WEIGHTS", help="From `rerank train` or from a decoder.")],
    grammar: Grammar = None,
    directory: Directory = HERE,
    encoding: Encoding = None,
    as_json: Json = False,
) -> None:
    """Print the best candidate of each list, one per line."""
    progress = TerminalProgress()
    best = rerank(file, weights=weights, grammar=grammar, project=directory, encoding=encoding, progress=progress)
    show_texts(best, as_json)
