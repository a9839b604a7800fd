"""What to do after a verdict that promoted nothing, with the commands for it."""

from pathlib import Path

from backtalk.results import Verdict
from backtalk.storage.database.parts import MIN_JUDGED


def explain_shortage(judged: int, *, can_compare: bool = True) -> str | None:
    """Return a message that there are too few references for the verdict `better`, or None if there are enough."""
    if judged >= MIN_JUDGED:
        return None
    choices = ", or by blind choices, with `backtalk campaign create --mode ab`" if can_compare else ""
    return (
        f"No verdict can be `better` yet: that needs {MIN_JUDGED} held-out sources with a trusted reference, and "
        f"there are {judged}. Have at least {MIN_JUDGED - judged} more typical sentences translated (200 show "
        "smaller gains), and give them with --dev FILE. Or decide after training: by your visitors' stars, with "
        f"`backtalk trial start N`{choices}."
    )


def next_steps(
    verdict: Verdict,
    version: int,
    against: int,
    *,
    is_current: bool,
    judged: int,
    sheet: Path | None,
    rows: int,
    has_learned: bool,
    can_compare: bool,
) -> list[str]:
    """Return the ways to go on, the simplest first.

    Args:
        rows: the number of rows of the `sheet`.
        has_learned: the version was made from feedback, and is not an engine that was added.
        can_compare: a blind comparison can tell the versions apart.
    """
    if verdict == "better":
        return []
    if verdict == "worse":
        audit = (
            "Look for unreliable feedback with `backtalk audit`, and exclude it with `backtalk retract`. Then add more "
            "feedback, corrections if you can, and train again with `backtalk learn`."
        )
        return [f"Return to version {against} with `backtalk rollback`."] * is_current + [audit] * has_learned
    judge = f"`backtalk judge {version}`"
    trial = (
        f"Let your visitors decide: `backtalk trial start {version}` shows version {version} to half of them, and "
        "promotes it if their stars or thumbs are higher."
    )
    if sheet:
        choices = (
            f"Have someone who knows both languages compare the {rows:,} pairs of translations in {sheet.name}, in the "
            "version's folder. They write translation, other or tie in the column `preferred`. Then run "
            f"`backtalk import --skip-bad FILE` on that file, and {judge}."
        )
    else:
        choices = (
            "Have someone who knows both languages compare the versions on a file of about 100 new sentences: run "
            f"`backtalk campaign create compare-{version} FILE --mode ab --version {version} --against {against} "
            f"--annotator NAME`, and afterwards {judge}."
        )
    amount = f"at least {MIN_JUDGED - judged} more" if judged < MIN_JUDGED else "more"
    references = (
        f"Have {amount} typical sentences translated (200 show smaller gains), and run "
        f"`backtalk judge {version} --dev FILE`."
    )
    first, *others = [trial] * (not is_current) + [choices] * can_compare + [references]
    return [first, *(f"Or {step[0].lower()}{step[1:]}" for step in others)]
