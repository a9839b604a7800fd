"""The methods, by name. A new one is a module here and an entry in `METHODS`."""

from typing import Any

from backtalk.learning.methods.dc import DoublyControlled
from backtalk.learning.methods.dpm import DeterministicPropensityMatching
from backtalk.learning.methods.filtered import Filtered
from backtalk.learning.methods.ips import InversePropensityScoring
from backtalk.learning.methods.markings import Markings
from backtalk.learning.methods.mle import MaximumLikelihood
from backtalk.learning.methods.mrt import MinimumRisk, Mix
from backtalk.learning.methods.pairs import ContrastivePreference, DirectPreference
from backtalk.learning.methods.rl import Reinforce
from backtalk.learning.methods.self_training import SelfTraining
from backtalk.learning.methods.token_mrt import TokenMinimumRisk, TokenMix
from backtalk.learning.methods.unlikelihood import Unlikelihood
from backtalk.learning.training.method import Method

_ALL: list[type[Method[Any, Any]]] = [
    MaximumLikelihood,
    Filtered,
    SelfTraining,
    Markings,
    Unlikelihood,
    DirectPreference,
    ContrastivePreference,
    DeterministicPropensityMatching,
    InversePropensityScoring,
    DoublyControlled,
    MinimumRisk,
    Mix,
    TokenMinimumRisk,
    TokenMix,
    Reinforce,
]
METHODS = {method.name: method for method in _ALL}
