"""The steps around an engine. Every interface and every verdict translates through them.

HTML -> exact matches -> ICU branches -> plain sentences -> engine, with near matches
-> checks and second tries -> terms -> placeholders and tags -> corrector -> HTML -> retry after bad feedback
"""

import json
import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import astuple, dataclass, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from backtalk.progress import ProgressCallback
from backtalk.results import Match
from backtalk.storage.atomic import replacing
from backtalk.text.defects import loses_numbers
from backtalk.text.icu import icu_warning, split_icu
from backtalk.text.languages import UNSPACED, base_language
from backtalk.text.masking import MaskedText
from backtalk.text.segments import SplitLine, Translation
from backtalk.text.specifics import is_negated
from backtalk.text.split_text import SplitText, unsplit
from backtalk.text.tag_projection import Support, needed_parts
from backtalk.text.terms import Glossary
from backtalk.translation.checks import Checker, Output, describe_defects
from backtalk.translation.engine import Engine, cache_key
from backtalk.translation.judged_lines import JudgedLines
from backtalk.translation.local_engine import LocalEngine
from backtalk.translation.markup import split_html
from backtalk.translation.memory import Memory, Remembered
from backtalk.translation.outside.deepl import DeepLEngine
from backtalk.translation.outside.libretranslate import LibreTranslateEngine
from backtalk.translation.outside.openai import OpenAIEngine
from backtalk.translation.terminology import place_terms
from backtalk.translation.winners import Winners

if TYPE_CHECKING:
    from backtalk.translation.retry import Retry

_SENTENCES_AT_ONCE = 128

ENGINES: dict[str, type[Engine]] = {
    "local": LocalEngine,
    "openai": OpenAIEngine,
    "libretranslate": LibreTranslateEngine,
    "deepl": DeepLEngine,
}
"""The engines, by the name that a version's manifest gives. A new engine needs a module and an entry here."""


@dataclass(frozen=True)
class PostEditor:
    """`edit` takes pairs of a source and its translation, and returns the edited translations."""

    key: str
    edit: Callable[[Sequence[tuple[str, str]]], Sequence[str]]


@dataclass(frozen=True)
class Knowledge:
    """What a project knows beside its model. `trust` is added to the log-odds of following a near match."""

    memory: Memory | None = None
    glossary: Glossary | None = None
    trust: float = 0.0
    winners: Winners | None = None
    judged: JudgedLines | None = None

    def matters_to(self, engine: Engine) -> bool:
        return bool(self.memory or self.glossary or (self.judged and engine.takes_instructions))

    def examples(self, sentences: Sequence[str]) -> list[list[Remembered]]:
        """Return the examples for each masked sentence. A winner counts only if no correction is as similar."""
        found = self.memory.similar(sentences) if self.memory else [[] for _ in sentences]
        if self.winners:
            for sentence, examples in zip(sentences, found, strict=True):
                closest = max((each.similarity for each in examples), default=0.0)
                examples += [each for each in self.winners.similar(sentence) if each.similarity > closest]
        return found


@dataclass(frozen=True)
class MatchedTranslation(Translation):
    """`warnings` say what may be wrong with the translation, and `lost_terms` counts the terms that it lacks.

    It is `retried` if the feedback on its line chose it from several candidates.
    """

    match: Match | None = None
    warnings: tuple[str, ...] = ()
    lost_terms: int = 0
    retried: bool = False

    @property
    def is_exact(self) -> bool:
        return self.match is not None and self.match.kind == "exact"


@dataclass(frozen=True)
class Pipeline:
    """`knowledge` is called for each batch of texts, so that a new correction or term holds at once."""

    engine: Engine
    post_editor: PostEditor | None = None
    knowledge: Callable[[], Knowledge] = Knowledge
    retry: "Retry | None" = None

    @property
    def key(self) -> str:
        """A hash of everything that the translations depend on, if there is no memory and no glossary."""
        return cache_key(self.engine.key, self.post_editor and self.post_editor.key)

    def alone(self) -> "Pipeline":
        """Return the same pipeline without memory, glossary and retry."""
        return replace(self, knowledge=Knowledge, retry=None)

    def load(self) -> None:
        """Load the models, so that the first text does not have to wait for them, and a failure comes now."""
        self.engine.load()
        self._translate_segments([], Knowledge(), 1, lambda share: None)
        knowledge = self.knowledge()
        if knowledge.memory is not None:
            knowledge.memory.similar([])
        if isinstance(self.engine, LocalEngine) and (knowledge.memory or knowledge.glossary):
            _ = self.engine.policy

    def translate(
        self,
        texts: Sequence[str],
        *,
        html: Sequence[bool] = (),
        beam: int = 1,
        advance: ProgressCallback = lambda share: None,
    ) -> list[MatchedTranslation]:
        """Return a translation of each text. `html` says which texts are HTML; by default none is."""
        html = html or [False] * len(texts)
        if self.retry:
            return self.retry.translate(replace(self, retry=None), texts, html, beam, advance)
        knowledge = self.knowledge()
        split_texts = [
            split_html(text) if is_html else unsplit(text) for text, is_html in zip(texts, html, strict=True)
        ]
        informed = replace(self, engine=self.engine.informed(knowledge))
        translations = informed._translate_pieces(split_texts, knowledge, beam, advance)
        sources = (" ".join(each.pieces) for each in split_texts)
        return [_with_term_warnings(*pair, knowledge.glossary) for pair in zip(sources, translations, strict=True)]

    def _translate_pieces(
        self, texts: Sequence[SplitText], knowledge: Knowledge, beam: int, advance: ProgressCallback
    ) -> list[MatchedTranslation]:
        lines = iter(
            self._translate_lines([piece for text in texts for piece in text.pieces], knowledge, beam, advance)
        )
        translated = ((text, list(islice(lines, len(text.pieces)))) for text in texts)
        return [_combined(text.join([part.text for part in parts]), parts) for text, parts in translated]

    def _translate_lines(
        self, lines: Sequence[str], knowledge: Knowledge, beam: int, advance: ProgressCallback
    ) -> list[MatchedTranslation]:
        """Take what the memory has, and translate the rest. The engine is not even loaded if nothing is left."""
        if knowledge.memory is None:
            return self._translate_messages(lines, knowledge, beam, advance)
        found = [parts if any(parts.values()) else {} for parts in knowledge.memory.exact(lines)]
        rest = [
            segment
            for line, parts in zip(lines, found, strict=True)
            for segment in ([line[slice(*at)] for at, old in parts.items() if not old] if parts else [line])
        ]
        translated = iter(self._translate_messages(rest, knowledge, beam, advance))
        spaced, results = base_language(self.engine.settings.target_language) not in UNSPACED, []
        for line, parts in zip(lines, found, strict=True):
            if not parts:
                results.append(next(translated))
                continue
            pieces = [_remembered(old) if old else next(translated) for old in parts.values()]
            layout = SplitLine(line, dict.fromkeys(parts, MaskedText("", (), (), "")), False, spaced)
            results.append(_combined(layout.join([(piece.text, True) for piece in pieces]).text, pieces))
        return results

    def _translate_messages(
        self, lines: Sequence[str], knowledge: Knowledge, beam: int, advance: ProgressCallback
    ) -> list[MatchedTranslation]:
        """Translate each branch of an ICU message as a line of its own, and any other line as it is."""
        languages = self.engine.settings.source_language, self.engine.settings.target_language
        messages = {line: split for line in lines if (split := split_icu(line, *languages))}
        plain = [line for line in dict.fromkeys(lines) if line not in messages]
        results = dict(
            zip(plain, self._translate_segments(plain, knowledge, beam, advance) if plain else (), strict=True)
        )
        for line, result in results.items():
            if warning := icu_warning(line, *languages):
                results[line] = replace(result, warnings=(*result.warnings, warning))
        if messages:
            results |= zip(
                messages, self._translate_pieces([*messages.values()], knowledge, beam, _ignore), strict=True
            )
        return [results[line] for line in lines]

    def _translate_segments(
        self, segments: Sequence[str], knowledge: Knowledge, beam: int, advance: ProgressCallback
    ) -> list[MatchedTranslation]:
        segmenter, nearest = self.engine.segmenter, dict[str, Remembered]()
        split = [segmenter.split(segment) for segment in segments]
        sentences = list(dict.fromkeys(sentence for each in split for sentence in each.sentences))
        masked = [piece for each in split for piece in each.pieces.values()]
        languages = self.engine.settings.source_language, self.engine.settings.target_language
        ordered = {each.text: each.ordered_tokens for each in masked if each.ordered_tokens}
        checker = Checker(*languages, ordered, self.engine.takes_instructions)
        search = partial(self._search, checker=checker, knowledge=knowledge, beam=beam)
        outputs = search(sentences, advance=advance, nearest=nearest)
        outputs = checker.retry(sentences, outputs, self.engine, beam)
        if knowledge.glossary is not None:
            again = partial(search, advance=_ignore, nearest={})
            outputs = place_terms(knowledge.glossary, self.engine, sentences, outputs, again)
        defects = {
            sentence: checker.defects(sentence, output) for sentence, output in zip(sentences, outputs, strict=True)
        }
        # The source is of more use to a reader than a loop or nothing.
        by_sentence = {
            sentence: (sentence, False) if "unusable" in defects[sentence] else output
            for sentence, output in zip(sentences, outputs, strict=True)
        }
        support, results = self._support(masked, by_sentence), []
        for each in split:
            used = [nearest[sentence] for sentence in each.sentences if sentence in nearest]
            best = max(used, key=lambda old: old.similarity, default=None)
            match = Match("near", best.handle, min(99, round(100 * best.similarity))) if best else None
            joined = each.join(
                [by_sentence[sentence] for sentence in each.sentences], list(map(support, each.pieces.values()))
            )
            results.append(
                MatchedTranslation(**vars(joined), match=match, warnings=describe_defects(each, joined.text, defects))
            )
        if self.post_editor is None:
            return results
        edited = self.post_editor.edit([(source, each.text) for source, each in zip(segments, results, strict=True)])
        return [replace(each, text=text) for each, text in zip(results, edited, strict=True)]

    def _support(
        self, sentences: Sequence[MaskedText], outputs: Mapping[str, Output]
    ) -> Callable[[MaskedText], Support]:
        """Ask the engine, in one batch, for all the evidence that is needed to place the sentences' tags."""
        texts = {each.text: each.repair(outputs[each.text][0]) for each in sentences if each.tags}
        changed = (each for each in sentences if texts.get(each.text, each.text) not in (each.text, ""))
        pairs = sorted({(part, texts[each.text]) for each in changed for part in needed_parts(each.text, each.tags)})
        found = dict(zip(pairs, self.engine.support(*zip(*pairs, strict=True)), strict=True)) if pairs else {}
        return lambda masked: lambda part: found.get((part, masked.repair(outputs[masked.text][0])), ())

    def _search(
        self,
        sentences: list[str],
        checker: Checker,
        knowledge: Knowledge,
        beam: int,
        advance: ProgressCallback,
        nearest: dict[str, Remembered],
    ) -> list[Output]:
        """Translate masked sentences. `nearest` gets the most similar example of each sentence that was steered."""
        steered: dict[str, Output] = {}
        memory, best = knowledge.memory, dict[str, Remembered]()
        if (memory or knowledge.winners) and knowledge.trust > -math.inf:
            ordered = sorted(sentences, key=len)
            for first in range(0, len(ordered), _SENTENCES_AT_ONCE):
                some = ordered[first : first + _SENTENCES_AT_ONCE]
                similar = zip(some, knowledge.examples(some), strict=True)
                if examples := {each: found for each, found in similar if found}:
                    outputs = self.engine.search_with_examples(
                        [*examples], [*examples.values()], memory, beam, knowledge.trust
                    )
                    steered |= {each: output for each, output in zip(examples, outputs, strict=True) if output}
                    best |= {each: max(found, key=lambda old: old.similarity) for each, found in examples.items()}
                advance(len(steered) / len(sentences))
        defects = {sentence: _steering_defects(checker, sentence, output) for sentence, output in steered.items()}
        rest, done = [each for each in sentences if defects.get(each, True)], len(steered) / max(1, len(sentences))
        ordinary = self.engine.search(rest, beam, lambda share: advance(done + share * (1 - done)))
        # A steered translation gives way if it has a defect that the model's own translation does not have.
        chosen = {
            sentence: output
            for sentence, output in zip(rest, ordinary, strict=True)
            if sentence not in steered or not defects[sentence] <= _steering_defects(checker, sentence, output)
        }
        nearest |= {sentence: best[sentence] for sentence in steered.keys() - chosen.keys()}
        return [chosen.get(sentence) or steered[sentence] for sentence in sentences]


def _ignore(share: float) -> None:
    """Do not report progress."""


def _steering_defects(checker: Checker, sentence: str, output: Output) -> set[str]:
    """Return the output's defects, and the mistakes that copying from a similar sentence can cause."""
    text = output[0]
    negated = is_negated(sentence, checker.source_language), is_negated(text, checker.target_language)
    found = {
        "new number": loses_numbers(text, sentence),
        "new negation": negated[1] and not negated[0],
        "lost negation": negated == (True, False),
    }
    return checker.defects(sentence, output) | {name for name, applies in found.items() if applies}


def _remembered(old: Remembered) -> MatchedTranslation:
    return MatchedTranslation(old.translation, match=Match("exact", old.handle, 100))


def _combined(text: str, parts: Sequence[MatchedTranslation]) -> MatchedTranslation:
    """Return a text that was joined from parts. It is an exact match only if all of its parts are."""
    repaired, split, cut = (any(getattr(part, flag) for part in parts) for flag in ("repaired", "split", "cut"))
    match = max((part.match for part in parts if part.match), key=lambda each: each.score, default=None)
    if match and len(parts) > 1 and any(part.match is None or part.match.kind == "near" for part in parts):
        lengths = [max(1, len(part.text)) for part in parts]
        score = sum(part.match.score * length for part, length in zip(parts, lengths, strict=True) if part.match)
        match = Match("near", match.record, min(99, round(score / sum(lengths))))
    warnings = tuple(dict.fromkeys(warning for part in parts for warning in part.warnings))
    return MatchedTranslation(text, repaired, split, cut, match, warnings)


def _with_term_warnings(source: str, translation: MatchedTranslation, glossary: Glossary | None) -> MatchedTranslation:
    lost = glossary.lacking(source, translation.text) if glossary else []
    warnings = [f"The term “{term.source}” is not translated as “{term.target}”." for term in lost]
    return replace(translation, warnings=(*translation.warnings, *warnings), lost_terms=len(lost))


def cached_translations(
    folder: Path,
    key: Callable[[], str],
    sources: Sequence[str],
    translate: Callable[[list[str]], Mapping[str, Translation]],
) -> dict[str, Translation]:
    """Look the sources up in the cache, and call `translate` for the others.

    If translating changes the key, as when a model falls back to torch, the new translations are not cached.
    """
    path = folder / f"{key()}.json"
    stored = json.loads(path.read_bytes()) if path.exists() else {}
    known = {source: Translation(*fields) for source, fields in stored.items()}
    if missing := [source for source in dict.fromkeys(sources) if source not in known]:
        known.update(translate(missing))
        if key() == path.stem:
            with FileLock(path.with_suffix(".lock")), replacing(path) as file:
                file.write(json.dumps({source: astuple(each)[:4] for source, each in known.items()}).encode())
    return {source: known[source] for source in sources}
