"""Translating an ICU message with plurals and selects, as one whole sentence for each combination of its branches."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import accumulate, takewhile

import regex

from backtalk.text.icu_cases import Samples, cases_for, is_number_of, select
from backtalk.text.icu_syntax import CHOICE, Argument, Choice, Count, Message, Node, Quoted, parse, write
from backtalk.text.plurals import with_samples
from backtalk.text.split_text import SplitText

MAX_SENTENCES = 300
"""A message with more combinations of branches than this has each branch translated alone."""
_MAX_CHARACTERS = 300_000
_TAG = regex.compile(r"<(/?)[A-Za-z\d][^<>]*+(?<!/)>")
_TOKEN = regex.compile(r"\{[\w.-]++\}|</?[A-Za-z\d][^<>{}]*+>|\w++|\s++|.", regex.DOTALL)

Build = Callable[[Mapping[str, str]], Message]
"""Takes the translation of each piece, and returns a translated part of the message."""


def split_icu(text: str, source_language: str, target_language: str) -> SplitText | None:
    """Return None if the text has no plural or select, or if it cannot be read: see `icu_warning`."""
    try:
        return _split(text, source_language, target_language) if CHOICE.search(text) else None
    except ValueError:
        return None


def icu_warning(text: str, source_language: str, target_language: str) -> str | None:
    """Return a warning if the text has a plural or select that `split_icu` cannot read."""
    try:
        _ = CHOICE.search(text) and _split(text, source_language, target_language)
    except ValueError as error:
        return f"The branches of this ICU message may be untranslated, because {error}."
    return None


def _split(text: str, source_language: str, target_language: str) -> SplitText:
    message, plan = parse(text), _Plan(source_language, target_language, len(text))
    try:
        build = plan.whole_sentences(message, {})
    except ValueError:
        plan = _Plan(source_language, target_language, len(text))
        build = plan.branches_alone(message, {})
    pieces = list(plan.pieces)

    def join(translations: Sequence[str]) -> str:
        if list(translations) == pieces:
            return text
        return write(build(dict(zip(pieces, translations, strict=True))), double_apostrophes="''" in text)

    return SplitText(pieces, join)


@dataclass
class _Plan:
    """Collects the `pieces` to translate. Its methods raise ValueError once the message is past a limit."""

    source_language: str
    target_language: str
    length: int
    pieces: dict[str, None] = field(default_factory=dict)
    _branches: int = 0
    _characters: int = 0

    def whole_sentences(self, message: Message, samples: Mapping[Count, Samples], depth: int = 0) -> Build:
        """Move the text around the first choice into its branches, and so on until no choice is left."""
        choice = next((node for node in message if isinstance(node, Choice)), None)
        if choice is None:
            return self._sentence(message, samples)
        if depth > 10:
            raise ValueError("it has too many plurals and selects")
        build = self._choice(choice, message, samples, partial(self.whole_sentences, depth=depth + 1))
        # Whole sentences in the source's branches stay whole sentences.
        return (lambda translations: (build(translations),)) if len(message) == 1 else lambda t: _factored(build(t))

    def branches_alone(self, message: Message, samples: Mapping[Count, Samples]) -> Build:
        """Translate the message with a variable in place of each choice, and each branch by itself."""
        choices: dict[Node, Callable[[Mapping[str, str]], Choice]] = {}
        frame = list(message)
        for at, node in enumerate(message):
            if isinstance(node, Choice):
                frame[at] = Argument(str(at), node.name + "_text")
                choices[frame[at]] = self._choice(node, (node,), samples, self.branches_alone)
        build = self._sentence(tuple(frame), samples)
        return lambda translations: tuple(
            choices[node](translations) if node in choices else node for node in build(translations)
        )

    def _choice(
        self,
        choice: Choice,
        message: Message,
        samples: Mapping[Count, Samples],
        plan: Callable[[Message, Mapping[Count, Samples]], Build],
    ) -> Callable[[Mapping[str, str]], Choice]:
        builds = {}
        for case in cases_for(choice, message, self.source_language, self.target_language):
            more = {choice.count: case.samples} if choice.count else {}
            builds[case.selector] = plan(select(message, choice, case), {**samples, **more})
        return lambda translations: replace(choice, branches={key: each(translations) for key, each in builds.items()})

    def _sentence(self, message: Message, samples: Mapping[Count, Samples]) -> Build:
        names: dict[Node, str] = {}
        nodes: dict[str, Node] = {}
        for node in message:
            if not isinstance(node, str) and node not in names:
                name = "text" if isinstance(node, Quoted) else node.name
                while f"{{{name}}}" in nodes:
                    name += f"_{len(nodes)}"
                names[node], nodes[f"{{{name}}}"] = f"{{{name}}}", node
        text = "".join(node if isinstance(node, str) else names[node] for node in message)
        numbers = {names[node]: each for count, each in samples.items() for node in names if is_number_of(node, count)}
        sampled = with_samples(text, numbers)
        self._branches, self._characters = self._branches + 1, self._characters + len(text)
        if self._branches > MAX_SENTENCES or self._characters > max(_MAX_CHARACTERS, 6 * self.length):
            raise ValueError(f"it has over {MAX_SENTENCES} branches, or they are too long")
        self.pieces |= dict.fromkeys(each for each in (text, sampled and sampled.text) if each and each.strip())

        def build(translations: Mapping[str, str]) -> Message:
            translation = (sampled and sampled.restore(translations[sampled.text])) or translations.get(text, text)
            return tuple(nodes.get(token, token) for token in _TOKEN.findall(translation))

        return build


def _factored(choice: Choice) -> Message:
    """Move the words with which all branches start or end out of the choice."""
    branches = list(choice.branches.values())
    if all(branch == branches[0] for branch in branches):
        return (choice,)

    def common(messages: Sequence[Message], keep_tags: bool) -> int:
        def movable(nodes: tuple[Node, ...]) -> bool:
            stays = nodes[0] == choice.count or (keep_tags and _nesting(nodes[0]))
            return not stays and all(node == nodes[0] for node in nodes)

        return sum(1 for _ in takewhile(movable, zip(*messages, strict=False)))

    # Some libraries need each branch to close the tags that it opens.
    for keep_tags in (False, True):
        start = common(branches, keep_tags)
        end = common([branch[start:][::-1] for branch in branches], keep_tags)
        middles = [branch[start : len(branch) - end] for branch in branches]
        depths = [[0, *accumulate(map(_nesting, middle))] for middle in middles]
        if all(min(each) == each[-1] == 0 for each in depths):
            break
    inner = replace(choice, branches=dict(zip(choice.branches, middles, strict=True)))
    return (*branches[0][:start], inner, *branches[0][len(branches[0]) - end :])


def _nesting(node: Node) -> int:
    """Return 1 for an opening tag, -1 for a closing tag, and otherwise 0."""
    tag = _TAG.fullmatch(node) if isinstance(node, str) else None
    return 0 if tag is None else -1 if tag[1] else 1
