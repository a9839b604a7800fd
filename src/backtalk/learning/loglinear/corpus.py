"""Reading the output space of each sentence from a file, in any of the supported formats."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from backtalk.errors import InputError
from backtalk.formats import jsonl
from backtalk.formats.files import textfile
from backtalk.learning.loglinear.readers import hypergraph
from backtalk.learning.loglinear.readers.grammar import PASS_THROUGH, Grammar
from backtalk.learning.loglinear.readers.jsonl import Scorer, read_candidates
from backtalk.learning.loglinear.readers.nbest import RANK, TOTAL, read_lists
from backtalk.learning.loglinear.space import Candidates, FeatureIndex, OutputSpace
from backtalk.progress import Progress
from backtalk.settings import RerankSettings


class Corpus:
    """Reads any number of files, and gives their `features` one common numbering."""

    def __init__(
        self,
        settings: RerankSettings,
        grammar: Path | None,
        scorers: Mapping[str, Scorer],
        progress: Progress,
        encoding: str | None = None,
    ):
        self._encoding = encoding
        self.features, self._sparse, self._scorers, self._progress = FeatureIndex(), settings.sparse, scorers, progress
        self._grammar = Grammar(textfile.load(grammar, encoding), self.features, settings) if grammar else None

    def read(self, path: Path) -> list[OutputSpace]:
        """Read a file, or a folder of cdec forests whose file names are the sentence numbers."""
        return [space for file in (_numbered(path) if path.is_dir() else [path]) for space in self._read(file)]

    def decoder_weights(self, spaces: Sequence[OutputSpace]) -> dict[str, float]:
        """Return the weights of the system that produced the candidates, as far as the files reveal them."""
        if self._grammar:
            return self._grammar.signs | {PASS_THROUGH: -1.0}
        if not isinstance(spaces[0], Candidates):
            return {}
        for guess in ({TOTAL: 1.0}, {TOTAL: -1.0}, {"score": 1.0}):
            weights = self.features.vector(guess)
            if weights.any() and all(each.best(each.scores(weights)) == [0] for each in spaces):
                return guess
        return {RANK: 1.0} if RANK in self.features.numbers else {TOTAL: 1.0}

    def _read(self, path: Path) -> Iterator[OutputSpace]:
        file = textfile.load(path, self._encoding)
        forests = hypergraph.recognises(file)
        is_jsonl = not (self._grammar or forests) and jsonl.starts_like_json(file)
        if self._scorers and not is_jsonl:
            raise InputError(f"{path} is not a JSON Lines file of candidates, which `{min(self._scorers)}` needs.")
        if self._grammar:
            yield from self._grammar.read_sentences(file)
        elif forests:
            yield from hypergraph.read_forests(file, self.features, self._sparse)
        elif is_jsonl:
            yield from read_candidates(file, self.features, self._sparse, self._scorers)
        else:
            yield from read_lists(file, self.features)
        for note in file.notes:
            self._progress.note(note)


def _numbered(folder: Path) -> list[Path]:
    files = {int(name): path for path in folder.iterdir() if (name := path.name.partition(".")[0]).isdecimal()}
    if missing := set(range(max(1, len(files)))) - files.keys():
        raise InputError(f"{folder} has no forest {min(missing)}.json.gz. A folder needs one for each sentence.")
    return [files[at] for at in sorted(files)]
