"""A fitted mixed-effects model, as `effects` and `audit` return it."""

from dataclasses import dataclass


@dataclass(frozen=True)
class FixedEffect:
    """`p` is two-sided, from a t-test with Satterthwaite's degrees of freedom `df`."""

    name: str
    estimate: float
    standard_error: float
    df: float
    p: float


@dataclass(frozen=True)
class RandomEffect:
    """An intercept or a slope that varies between the levels of a group.

    Attributes:
        correlations: the correlation with each earlier effect of the group, if both have a variance above 0.
        lowest: the levels with the most negative effects, each with its effect. `highest` has the most positive.
    """

    group: str
    name: str
    levels: int
    variance: float
    correlations: dict[str, float]
    lowest: list[tuple[str, float]]
    highest: list[tuple[str, float]]


@dataclass(frozen=True)
class MixedModel:
    """A fitted model. `reml` is the REML criterion, as lme4 prints it."""

    formula: str
    observations: int
    fixed: list[FixedEffect]
    random: list[RandomEffect]
    residual_variance: float
    reml: float
    notes: list[str]
