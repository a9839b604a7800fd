"""The regulators by name, and the file in which one is saved."""

from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from safetensors.torch import load_file, save

from backtalk.errors import InputError
from backtalk.learning.regulation.baselines import EpsilonGreedy, RandomMix, SingleKind, Uncertainty
from backtalk.learning.regulation.lstm import LstmRegulator
from backtalk.learning.regulation.regulator import Regulator
from backtalk.learning.regulation.thrifty import Thrifty
from backtalk.models.policy import Policy
from backtalk.settings import OnlineSettings

FILE_NAME = "regulator.safetensors"
_FORMAT = "1"
_FIXED = ("regulator", "actions", "effort")

REGULATORS: dict[str, type[Regulator]] = {
    "thrifty": Thrifty,
    "lstm": LstmRegulator,
    "epsilon-greedy": EpsilonGreedy,
    "uncertainty": Uncertainty,
    "random": RandomMix,
    **dict.fromkeys(("correction", "marking", "self"), SingleKind),
}


def save_regulator(regulator: Regulator, folder: Path) -> None:
    """One that learns nothing has no file."""
    if knowledge := {name: values.clone() for name, values in regulator.knowledge().items()}:
        described = {name: getattr(regulator.settings, name) for name in _FIXED}
        (folder / FILE_NAME).write_bytes(save(knowledge, described | {"format": _FORMAT}))


def settings_in(path: Path) -> dict[str, str]:
    """Return the settings that a saved regulator was trained with, and must be used with."""
    try:
        with safe_open(path, "pt") as file:
            described = file.metadata() or {}
        if described["format"] != _FORMAT:
            raise InputError(f"{path} was written by a newer Backtalk. Upgrade to use it.")
        return {name: described[name] for name in _FIXED}
    except (OSError, SafetensorError, KeyError):
        raise InputError(f"{path} is no saved regulator. Name the {FILE_NAME} in a version's folder.") from None


def new_regulator(settings: OnlineSettings, policy: Policy, frozen: Path | None, seed: int) -> Regulator:
    with torch.random.fork_rng():
        torch.manual_seed(seed)
        regulator = REGULATORS[settings.regulator](settings, policy)
    if frozen:
        try:
            regulator.adopt(load_file(frozen))
        except (RuntimeError, KeyError, SafetensorError):
            raise InputError(f"The regulator in {frozen} is damaged, or was trained with another model.") from None
        regulator.frozen = True
    return regulator
