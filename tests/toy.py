"""A toy English-German language, small enough for a tiny model to learn in seconds."""

import json
import random
from itertools import product

VERBS = {"see": "seh", "buy": "kauf", "need": "brauch", "paint": "mal", "seek": "such", "fetch": "hol"}
COLOURS = {"red": "rote", "blue": "blaue", "green": "grüne", "old": "alte", "new": "neue", "small": "kleine"}
THINGS = {"bike": "Rad", "house": "Haus", "book": "Buch", "car": "Auto", "boat": "Boot", "tent": "Zelt", "bed": "Bett"}


def pairs(style, start=0, stop=None):
    """Return distinct (source, translation) pairs in one fixed order. `style` is "Sie" or "du"."""
    sentences = list(product(VERBS, COLOURS, THINGS))
    random.Random(0).shuffle(sentences)
    ending = "en" if style == "Sie" else "st"
    return [
        (f"You {verb} the {colour} {thing}.", f"{style} {VERBS[verb]}{ending} das {COLOURS[colour]} {THINGS[thing]}.")
        for verb, colour, thing in sentences[start:stop]
    ]


def corrections(style, start=0, stop=None, **fields):
    return [{"source": source, "correction": text, **fields} for source, text in pairs(style, start, stop)]


def write_jsonl(path, rows):
    path.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows), encoding="utf-8")
    return path
