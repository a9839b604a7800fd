"""The registry of regulators, and saving and loading a regulator."""

from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save

from backtalk.errors import InputError
from backtalk.learning.regulation.lstm import LstmRegulator
from backtalk.learning.regulation.regulator import EpsilonGreedy, RandomMix, Regulator, SingleKind, Uncertainty
from backtalk.learning.regulation.thrifty import Thrifty
from backtalk.models.policy import Policy
from backtalk.settings import OnlineSettings

REGULATOR_FILE = "regulator.safetensors"
_FORMAT = "1"
_SAVED_SETTINGS = ("regulator", "actions", "effort")

# The setting `regulator` lists these names too, because settings are validated without importing torch.
REGULATORS: dict[str, type[Regulator]] = {
    "thrifty": Thrifty,
    "lstm": LstmRegulator,
    "epsilon-greedy": EpsilonGreedy,
    "uncertainty": Uncertainty,
    "random": RandomMix,
    **dict.fromkeys(("correction", "marking", "self"), SingleKind),
}


def save_regulator(regulator: Regulator, folder: Path) -> None:
    """Write the regulator's file into the folder. A regulator that learns nothing has no file."""
    if knowledge := {name: values.clone() for name, values in regulator.knowledge().items()}:
        metadata = {name: getattr(regulator.settings, name) for name in _SAVED_SETTINGS}
        (folder / REGULATOR_FILE).write_bytes(save(knowledge, metadata | {"format": _FORMAT}))


def saved_settings(path: Path) -> dict[str, str]:
    """Return the settings that a saved regulator was trained with, and must be used with."""
    try:
        with safe_open(path, "pt") as file:
            metadata = file.metadata() or {}
        if metadata["format"] != _FORMAT:
            raise InputError(f"{path} was written by a newer Backtalk. Upgrade to use it.")
        return {name: metadata[name] for name in _SAVED_SETTINGS}
    except (OSError, SafetensorError, KeyError):
        raise InputError(
            f"{path} is no saved regulator. Give the path of the {REGULATOR_FILE} in a version's folder."
        ) from None


def new_regulator(settings: OnlineSettings, policy: Policy, frozen: Path | None, seed: int) -> Regulator:
    """Return the regulator that the settings name. `frozen` is a saved regulator to load, and not to train."""
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        regulator = REGULATORS[settings.regulator](settings, policy)
    if frozen:
        try:
            regulator.load_knowledge(load_file(frozen))
        except (RuntimeError, KeyError, SafetensorError):
            raise InputError(f"The regulator in {frozen} is damaged, or was trained with another model.") from None
        regulator.frozen = True
    return regulator
