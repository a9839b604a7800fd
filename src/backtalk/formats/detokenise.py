"""Moses-tokenised text as people write it, with the place of each token."""

from backtalk.formats.languages import primary_language


class Detokeniser:
    """Joins one language's tokens, so that a model is not taught the spaces in `Harrington , die`."""

    def __init__(self, language: str) -> None:
        from sacremoses import MosesDetokenizer

        self._moses = MosesDetokenizer(primary_language(language))

    def __call__(self, line: str) -> tuple[str, list[tuple[int, int]]]:
        """Return the text, and the start and end in it of each of the line's tokens."""
        tokens = [self._moses.unescape_xml(token) for token in line.split()]
        joined: str = self._moses.detokenize(tokens, unescape=False)
        places = []
        end = 0
        for token in tokens:
            # Moses takes away only spaces, and the @ signs with which it marks a split hyphen.
            start = end + joined.startswith(" ", end)
            end = start + (len(token) if joined.startswith(token, start) else len("-"))
            places.append((start, end))
        return joined, places
