"""The registry of methods. To add a method, write its class and list the class here."""

from typing import Any

from backtalk.learning.methods.counterfactual import (
    DeterministicPropensityMatching,
    DoublyControlled,
    InversePropensityScoring,
)
from backtalk.learning.methods.markings import Markings, Unlikelihood
from backtalk.learning.methods.mrt import MinimumRisk, Mix, TokenMinimumRisk, TokenMix
from backtalk.learning.methods.pairs import ContrastivePreference, DirectPreference
from backtalk.learning.methods.rl import Reinforce
from backtalk.learning.methods.self_training import SelfTraining
from backtalk.learning.methods.supervised import Filtered, MaximumLikelihood
from backtalk.learning.online.bandits import CrossEntropy, ExpectedReward, SeveralSamples
from backtalk.learning.online.method import OnlineMethod
from backtalk.learning.online.pairwise import PairwiseRanking
from backtalk.learning.regulation.method import Regulated
from backtalk.learning.training.method import Method

_ALL: list[type[Method[Any, Any]] | type[OnlineMethod]] = [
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
    ExpectedReward,
    PairwiseRanking,
    CrossEntropy,
    SeveralSamples,
    Regulated,
]

# A name can be in both tables: `rl` learns from logged feedback, and also online.
METHODS = {method.name: method for method in _ALL if issubclass(method, Method)}
ONLINE_METHODS = {method.name: method for method in _ALL if issubclass(method, OnlineMethod)}
DEFAULT_ONLINE_METHOD = ExpectedReward.name
