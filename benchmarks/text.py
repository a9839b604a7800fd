"""What the pipeline does for version 0: inline tags, chat and news. Run it on two checkouts to compare them.

`tags` translates EU text with inline XLIFF tags, and the same text without them. `chat` and `news` are plain text.
"""

import re
from collections import Counter
from pathlib import Path

from corpora import MODEL, Corpora
from harness import Results, parse_arguments
from lxml import etree
from sacrebleu import corpus_bleu, corpus_chrf

from backtalk import Project

TAG = re.compile(r"<[^<>]+>")


def strip(line: str) -> str:
    return TAG.sub("", line)


def contents(line: str) -> dict[str, str] | None:
    """Return the text of each `g` element by its id, or None if the line is not well-formed."""
    parts = re.split(f"({TAG.pattern})", line)
    escaped = "".join(
        part if at % 2 else part.replace("&", "&amp;").replace("<", "&lt;") for at, part in enumerate(parts)
    )
    try:
        return {
            each.get("id"): "".join(each.itertext()).strip() for each in etree.fromstring(f"<s>{escaped}</s>").iter("g")
        }
    except etree.XMLSyntaxError:
        return None


def tags(project: Project, folder: Path) -> dict:
    sources, references = ((folder / f"dev-eurlex.{side}").read_text("utf-8").splitlines() for side in ("en", "de"))
    outputs, plain = project.translate(sources), project.translate(list(map(strip, sources)))
    elements = []
    for source, output, reference in zip(sources, outputs, references, strict=True):
        written, expected = contents(output) or {}, contents(reference) or {}
        elements += [
            (written.get(id, ""), expected.get(id), text != strip(source).strip() and any(map(str.isalpha, text)))
            for id, text in (contents(source) or {}).items()
            if text
        ]

    def chrf(rows: list[tuple]) -> dict:
        scored = [(text, reference) for text, reference, _ in rows if reference]
        return {"elements": len(scored), "chrF": corpus_chrf([a for a, _ in scored], [[b for _, b in scored]]).score}

    stripped = [list(map(strip, references))]
    return {
        "malformed": sum(contents(output) is None for output in outputs),
        "other tags": sum(
            Counter(TAG.findall(a)) != Counter(TAG.findall(b)) for a, b in zip(sources, outputs, strict=True)
        ),
        "empty": sum(not text for text, *_ in elements),
        "had text": len(elements),
        "BLEU with tags": corpus_bleu(list(map(strip, outputs)), stripped).score,
        "BLEU of plain text": corpus_bleu(plain, stripped).score,
        "all elements": chrf(elements),
        "elements around a part of a line": chrf([row for row in elements if row[2]]),
    }


def plain_text(project: Project, sources: list[str], references: list[str]) -> dict:
    lines = project.translate_lines(sources)
    outputs = [line.translation for line in lines]
    return {
        "BLEU": corpus_bleu(outputs, [references]).score,
        "chrF": corpus_chrf(outputs, [references]).score,
        "lines with warnings": sum(bool(line.warnings) for line in lines),
    }


def main() -> None:
    arguments = parse_arguments(__doc__, Path("build/text"))
    folder, results, corpora = arguments.out / "project", Results(arguments), Corpora(arguments.data, arguments.out)
    if not folder.exists():
        Project.init(folder, model=MODEL, source_language="en", target_language="de")
    project, news = Project.open(folder), arguments.data / "news"
    rows = {
        "chat": lambda: plain_text(project, *map(list, zip(*corpora.test_set("chat"), strict=True))),
        "tags": lambda: tags(project, arguments.data / "tags"),
        "news": lambda: plain_text(
            project, *(next(news.glob(f"*.{code}.txt")).read_text("utf-8").splitlines() for code in ("eng", "deu"))
        ),
    }
    for name in results.wanted(rows):
        print(name, results.get(name, rows[name]), flush=True)


if __name__ == "__main__":
    main()
