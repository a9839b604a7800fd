"""A local engine whose outputs are kept in a file, so that replaying a stream again costs no decoding."""

import json
from collections.abc import Callable
from functools import cached_property
from pathlib import Path

from backtalk.translation.engine import cache_key
from backtalk.translation.local_engine import LocalEngine


class CachedEngine(LocalEngine):
    """Set `folder`, and register the class in `ENGINES` in place of the local engine."""

    folder: Path

    @cached_property
    def _path(self) -> Path:
        return self.folder / f"outputs-{self.key}.jsonl"

    @cached_property
    def _outputs(self) -> dict:
        return dict(map(json.loads, self._path.read_text().splitlines())) if self._path.exists() else {}

    def _cached(self, questions: list[tuple], answer: Callable[[list[int]], list]) -> list:
        """`answer` takes the indexes of the questions that are new."""
        keys = [cache_key(*each) for each in questions]
        if new := [at for at, key in enumerate(keys) if key not in self._outputs]:
            found = dict(zip((keys[at] for at in new), answer(new), strict=True))
            self._outputs.update(found)
            with self._path.open("a") as file:
                file.writelines(json.dumps(each) + "\n" for each in found.items())
        return [self._outputs[key] for key in keys]

    def search(self, sentences, beam, advance):
        search = super().search
        questions = [(each, beam) for each in sentences]
        return list(
            map(tuple, self._cached(questions, lambda new: search([sentences[at] for at in new], beam, advance)))
        )

    def alternatives(self, sentence, count, objections):
        search = super().alternatives
        [found] = self._cached([(sentence, count, objections.words)], lambda _: [search(sentence, count, objections)])
        return list(map(tuple, found))

    def search_with_examples(self, sentences, examples, memory, beam, trust):
        search = super().search_with_examples
        plain = [[(each.source, each.translation, round(each.similarity, 1)) for each in some] for some in examples]
        found = self._cached(
            [(*pair, beam, trust) for pair in zip(sentences, plain, strict=True)],
            lambda new: search([sentences[at] for at in new], [examples[at] for at in new], memory, beam, trust),
        )
        return [each and tuple(each) for each in found]
