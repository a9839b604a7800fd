"""The results of the commands that need no project: `pretrain` and `rerank train`."""

from dataclasses import dataclass
from pathlib import Path

from backtalk.results.online import Convergence


@dataclass(frozen=True)
class Pretrained:
    """A newly trained model. `scores` are on the `held_out` lines, which also selected its checkpoint."""

    path: Path
    weights: int
    vocabulary: int
    learned: int
    set_aside: dict[str, int]
    steps: int
    held_out: int
    scores: dict[str, float]
    report: Path


@dataclass(frozen=True)
class Gain:
    """Corpus BLEU of the best outputs under the starting weights, and under the learned ones."""

    sentences: int
    before: float
    after: float


@dataclass(frozen=True)
class Reranker:
    """The weights that `rerank train` learned and wrote to the file `path`.

    Attributes:
        features: the number of features whose weight is not 0.
        judgements: the number of ratings or choices that the learner received.
        chosen_update: the update, out of `updates`, after which the weights were taken.
        tuned: the gain on the training sentences, if they have references.
        held_out: the gain on the sentences that were used for early stopping, if there are any.
        simulated: whether the feedback came from simulated raters.
    """

    method: str
    path: Path
    features: int
    judgements: int
    updates: int
    chosen_update: int
    tuned: Gain | None
    held_out: Gain | None
    convergence: Convergence | None
    simulated: bool
