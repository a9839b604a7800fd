"""Deciding which branches an ICU choice needs in the target language, and from which source branch each is made."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import NamedTuple

from backtalk.text.icu_syntax import Argument, Choice, Count, Message, Node
from backtalk.text.plurals import plural_rule, plural_samples

Samples = tuple[int | Decimal, ...]


class Case(NamedTuple):
    """A branch of the translation. Its source is the first of the branches named in `sources` that exists."""

    selector: str
    sources: tuple[str, ...]
    samples: Samples = ()


def cases_for(choice: Choice, message: Message, source_language: str, target_language: str) -> list[Case]:
    """Return the cases of a choice. They cover every choice in the message that depends on the same variable."""
    related = [node for node in _walk(message) if isinstance(node, Choice) and _same_variable(node, choice)]
    selectors = dict.fromkeys(selector for each in related for selector in each.branches)
    if choice.kind == "select":
        return [Case(selector, (selector, "other")) for selector in sorted(selectors, key=lambda each: each == "other")]
    ordinal = choice.kind == "selectordinal"
    source_rule, wanted = plural_rule(source_language, ordinal), plural_samples(target_language, ordinal)
    exact = {int(each[1:]) - choice.offset: each for each in selectors if re.fullmatch(r"=\d{1,9}", each)}
    # "One item" does not suit a category that also has 0 or 21, so that wording is kept for exactly 1.
    numbers_like_one = set(wanted[plural_rule(target_language, ordinal)(1)]) - exact.keys() - {1}
    if "one" in selectors and not ordinal and numbers_like_one:
        one, other = (select(message, choice, Case("", (each, "other"))) for each in ("one", "other"))
        if not _shows_number(one, choice) and _shows_number(other, choice):
            exact.setdefault(1, f"={1 + choice.offset}")
    cases = [Case(selector, (selector, source_rule(abs(number)), "other")) for number, selector in exact.items()]
    # Some libraries read `zero` as `=0`, even in a language without that category.
    known = {*plural_samples(source_language, ordinal), *exact.values()}
    foreign = [each for each in selectors if each not in known]
    cases += [Case(each, (each, "other")) for each in foreign if each not in wanted]
    for category in wanted:
        left = [number for number in wanted[category] if number not in exact] or [*wanted[category]]
        if category == "other" and len(left) > 1 and left[0] == 1:
            del left[0]
        source = source_rule(left[0])
        samples = tuple(number for number in left if source_rule(number) == source)
        if ordinal and len(samples) > 1 and samples[0] == 1:
            samples = samples[1:]
        sources = (*[category] * (category in foreign), source, "other")
        if any(each in selectors for each in sources):
            cases.append(Case(category, sources, samples))
    return cases


def select(message: Message, choice: Choice, case: Case) -> Message:
    """Replace each choice that depends on the same variable with its branch for this case."""
    nodes: list[Node] = []
    for node in message:
        if not isinstance(node, Choice):
            nodes.append(node)
        elif _same_variable(node, choice):
            nodes += select(
                next((node.branches[each] for each in case.sources if each in node.branches), ()), choice, case
            )
        else:
            branches = {selector: select(branch, choice, case) for selector, branch in node.branches.items()}
            nodes.append(Choice(node.name, node.kind, node.offset, branches, node.layout))
    return tuple(nodes)


def is_number_of(node: Node, count: Count) -> bool:
    """Whether the node shows the number that decides a plural: as `#`, or as the plural's variable."""
    return node == count or (isinstance(node, Argument) and Count(node.name, 0) == count)


def _shows_number(message: Message, choice: Choice) -> bool:
    return any(is_number_of(node, Count(choice.name, choice.offset)) for node in _walk(message))


def _same_variable(one: Choice, other: Choice) -> bool:
    return (one.name, one.kind, one.offset) == (other.name, other.kind, other.offset)


def _walk(message: Message) -> Iterator[Node]:
    for node in message:
        yield node
        for branch in node.branches.values() if isinstance(node, Choice) else ():
            yield from _walk(branch)
