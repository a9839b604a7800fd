"""The methods, by name. A new one is a module here and an entry in `METHODS`."""

from typing import Any

from backtalk.training.method import Method
from backtalk.training.methods.dc import DoublyControlled
from backtalk.training.methods.dpm import DeterministicPropensityMatching
from backtalk.training.methods.filtered import Filtered
from backtalk.training.methods.ips import InversePropensityScoring
from backtalk.training.methods.markings import Markings
from backtalk.training.methods.mle import MaximumLikelihood
from backtalk.training.methods.mrt import MinimumRisk, Mix
from backtalk.training.methods.pairs import ContrastivePreference, DirectPreference
from backtalk.training.methods.rl import Reinforce
from backtalk.training.methods.self_training import SelfTraining
from backtalk.training.methods.token_mrt import TokenMinimumRisk, TokenMix
from backtalk.training.methods.unlikelihood import Unlikelihood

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
