"""Plot BLEU against the cost of each kind of feedback for docs/collecting.md, from the results of quality.py.

python benchmarks/cost_plot.py --data DIR --results benchmarks/results.json > docs/cost.svg
"""

import math
from pathlib import Path
from statistics import fmean

from corpora import Corpora
from harness import Results, parse_arguments
from rapidfuzz.distance import Levenshtein

from backtalk import Record
from backtalk.text.words import mark_words

# For each row: its label, the label's x and y offsets from the point, and the label's alignment.
POINTS = {
    "preferences": ("A/B choices", 0, -12, "middle"),
    "ratings": ("Stars", 10, 12, "start"),
    "markings": ("Markings", 10, 4, "start"),
    "queries": ("Queries", 10, 4, "start"),
    "mixed-corrections": ("256 corrections", -10, 4, "end"),
    "mixed": ("256, with four weak kinds", -10, 4, "end"),
    "corrections": ("1,024 corrections", -10, 4, "end"),
}
LEFT, RIGHT, TOP, BOTTOM = 50, 620, 30, 300


def cost(record: Record) -> int:
    """Return the keystrokes and clicks that a simulated rater charges for the record."""
    if record.correction is not None:
        return Levenshtein.distance(record.translation or "", record.correction)
    if record.errors is not None:
        spans = [(span.start, span.end) for span in record.errors]
        return sum(wrong for _, wrong in mark_words(record.translation, spans)) + sum(a == b for a, b in spans)
    return 1 + len(record.query or "")


def x_position(actions: float) -> float:
    return round(LEFT + (RIGHT - LEFT) * math.log10(actions / 500) / math.log10(120), 1)


def y_position(bleu: float) -> float:
    return round(BOTTOM - (BOTTOM - TOP) * (bleu - 25) / 25, 1)


def text(x: float, y: float, words: object, anchor: str = "middle") -> str:
    return f'<text x="{x:g}" y="{y:g}" text-anchor="{anchor}">{words}</text>'


def horizontal_line(bleu: float, style: str) -> str:
    return f'<path d="M{LEFT} {y_position(bleu)}H{RIGHT}" {style}/>'


def main() -> None:
    arguments = parse_arguments(__doc__, Path("build/quality"))
    corpora, results = Corpora(arguments.data, arguments.out), Results(arguments).all()
    parts = ['<rect width="640" height="345" fill="#fff"/>', text(LEFT - 34, 16, "BLEU", "start")]
    for bleu in range(25, 51, 5):
        parts += [horizontal_line(bleu, 'stroke="#e3e6ec"'), text(LEFT - 8, y_position(bleu) + 4, bleu, "end")]
    parts += [text(x_position(actions), BOTTOM + 18, f"{actions:,}") for actions in (1000, 3000, 10_000, 30_000)]
    parts.append(text((LEFT + RIGHT) / 2, BOTTOM + 38, "Simulated keystrokes and clicks, on a logarithmic scale"))
    for name, key in ("Version 0", "before"), ("Trained with no feedback", "after"):
        bleu = results["none"][key]
        parts += [
            horizontal_line(bleu, 'stroke="#5a6475" stroke-dasharray="4 4"'),
            text(RIGHT, y_position(bleu) + 15, name, "end"),
        ]
    for row, (label, right, down, anchor) in POINTS.items():
        seeds = [result["after"] for name, result in results.items() if name.partition("-seed-")[0] == row]
        x, y = x_position(sum(map(cost, corpora.read(corpora.chat_log(row))))), y_position(fmean(seeds))
        parts += [f'<circle cx="{x}" cy="{y}" r="5" fill="#2f5fd0"/>', text(x + right, y + down, label, anchor)]
    print('<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 640 345" font-family="sans-serif" font-size="12">')
    print(*parts, "</svg>", sep="\n")


if __name__ == "__main__":
    main()
