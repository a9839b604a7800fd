"""The commands `audit` and `effects`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from backtalk.cli.options import HERE, Directory, Encoding, Json, open_project
from backtalk.cli.output import TerminalProgress, show, table
from backtalk.project.standalone import fit_effects

_LISTED_RATERS = 10


def audit(
    directory: Directory = HERE,
    expert: Annotated[list[str] | None, Option(metavar="RATER", help="An expert to compare the others with.")] = None,
    references: Annotated[Path | None, Option(metavar="FILE", help="References to compare the feedback to.")] = None,
    encoding: Encoding = None,
    as_json: Json = False,
) -> None:
    """Check whether the feedback is reliable, and recommend what to do next."""
    result = open_project(directory, encoding).audit(experts=expert or (), references=references)
    lines = [f"Verdict: {result.verdict}", *([] if result.kinds else result.reasons)]
    for name, kind in result.kinds.items():
        lines += ["", f"{name.capitalize()}: {kind.verdict}, {kind.records:,} records"]
        lines += [f"  {reason}" for reason in kind.reasons]
        rows = []
        for label, agreement in kind.readings.items():
            if (alphas := (agreement.inter_alpha, agreement.intra_alpha)) != (None, None):
                rows.append([f"  {label}", *("-" if alpha is None else f"{alpha:.3f}" for alpha in alphas)])
        lines += table([["  α", "between raters", "within"], *rows]) if rows else []
    pairs = [
        [f"  {each.first} and {each.second}", f"{each.spearman:.2f}", f"on {each.items:,} items"]
        for each in result.validity
    ]
    lines += ["", "Rank correlations", *table(pairs)] if pairs else []
    lines += ["", result.reasons[-1]] if result.expert_checks else []
    lines += ["", result.visitors.summary] if result.visitors else []
    if flagged := [f"  {each.rater}: {each.reason}" for each in result.raters if each.flagged]:
        more = [f"  and {len(flagged) - _LISTED_RATERS:,} more"] * (len(flagged) > _LISTED_RATERS)
        lines += ["", "Flagged raters", *flagged[:_LISTED_RATERS], *more]
    show(result, as_json, *lines, "", f"Next: {result.next_step}", f"Report: {result.report}")


def effects(
    formula: Annotated[str, Argument(metavar="FORMULA", help='Such as "rating ~ system + (1 | rater)".')],
    file: Annotated[Path | None, Argument(metavar="[FILE]", help="A CSV or TSV file. Default: the feedback.")] = None,
    directory: Directory = HERE,
    encoding: Encoding = None,
    as_json: Json = False,
) -> None:
    """Fit a mixed-effects model to the feedback, or to a table in a file."""
    if file is None:
        model = open_project(directory).effects(formula)
    else:
        model = fit_effects(formula, file, encoding=encoding, progress=TerminalProgress())
    fixed = [["Fixed effect", "Estimate", "Standard error", "df", "p"]] + [
        [each.name, f"{each.estimate:.6g}", f"{each.standard_error:.6g}", f"{each.df:.1f}", f"{each.p:.2g}"]
        for each in model.fixed
    ]
    random = [["Random effect", "Variance", "Levels", "Correlation"]]
    for each in model.random:
        correlations = ", ".join(f"{value:.2f} with {name}" for name, value in each.correlations.items())
        random.append([f"{each.name} by {each.group}", f"{each.variance:.6g}", f"{each.levels:,}", correlations])
    random.append(["residual", f"{model.residual_variance:.6g}", "", ""])
    heading = f"{model.formula}, on {model.observations:,} rows. REML criterion: {model.reml:.3f}"
    show(model, as_json, heading, "", *table(fixed), "", *table(random), *model.notes)
