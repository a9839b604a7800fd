"""Experts' yes or no to users' ratings (Kreutzer, 2020, §4.1.1)."""

from collections.abc import Sequence

import numpy as np

from backtalk.audit.alpha import fleiss_kappa, means
from backtalk.audit.log import Index
from backtalk.feedback.tasks import Item
from backtalk.results.audit import ExpertChecks


def sum_up_checks(checks: Sequence[tuple[str, Item, bool]]) -> ExpertChecks | None:
    """Each expert's first answer counts. A rating is upheld if most of its experts agree with it."""
    ratings, first = Index[Item](), dict[tuple[str, int], bool]()
    for expert, item, agrees in checks:
        first.setdefault((expert, ratings(item)), agrees)
    if not first:
        return None
    unit, value = np.array([rating for _, rating in first]), np.array(list(first.values()), dtype=float)
    upheld = means(unit, value) > 0.5
    stars = np.array(
        [1 + round(4 * ((r.rating or 0) - r.scale[0]) / (r.scale[1] - r.scale[0])) for r in ratings.things if r.scale]
    )
    return ExpertChecks(
        ratings=len(ratings),
        experts=len({expert for expert, _ in first}),
        upheld=float(upheld.mean()),
        upheld_by_stars={str(each): float(upheld[stars == each].mean()) for each in np.unique(stars)},
        fleiss_kappa=fleiss_kappa(unit, value),
    )


def explain_checks(checks: ExpertChecks) -> str:
    by_stars = ", ".join(f"{share:.0%} at {stars}" for stars, share in checks.upheld_by_stars.items())
    kappa = "" if checks.fleiss_kappa is None else f" Among the experts, κ is {checks.fleiss_kappa:.2f}."
    upheld = f"Experts upheld {checks.upheld:.0%} of the {checks.ratings:,} ratings that they checked"
    return f"{upheld}; by stars, {by_stars}.{kappa}"
