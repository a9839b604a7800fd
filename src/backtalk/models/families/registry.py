"""The model families. A new one is a `Policy` in a module of this package, and a line in `FAMILIES`."""

from typing import Any

from backtalk.models.families.chat import ChatPolicy
from backtalk.models.families.llama import LlamaPolicy
from backtalk.models.families.marian import MarianPolicy
from backtalk.models.families.other_seq2seq import OtherSeq2SeqPolicy
from backtalk.models.families.recurrent import RecurrentPolicy
from backtalk.models.families.t5 import T5Policy
from backtalk.models.families.tagged import TaggedPolicy
from backtalk.models.policy import Policy

FAMILIES: list[type[Policy]] = [
    T5Policy,
    MarianPolicy,
    TaggedPolicy,
    RecurrentPolicy,
    LlamaPolicy,
    # Between them, the last two take every other model.
    OtherSeq2SeqPolicy,
    ChatPolicy,
]


def family_of(config: Any) -> type[Policy]:
    """Return the first family that supports a model with this transformers configuration."""
    return next(family for family in FAMILIES if family.supports(config))
