"""The methods, by name. A new one is a module here and an entry in `METHODS`."""

from backtalk.training.method import Method
from backtalk.training.methods.filtered import Filtered
from backtalk.training.methods.markings import Markings
from backtalk.training.methods.mle import MaximumLikelihood
from backtalk.training.methods.unlikelihood import Unlikelihood

METHODS: dict[str, type[Method]] = {
    method.name: method for method in (MaximumLikelihood, Filtered, Markings, Unlikelihood)
}
