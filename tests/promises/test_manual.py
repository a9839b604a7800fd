"""The manual's links, its lists and its guides. `.ci/tutorial` runs the tutorial."""

import csv
import re
import shlex
from pathlib import Path

import pytest
import toy

from backtalk import Record, formats

ROOT = Path(__file__).parents[2]
PAGES = {path: path.read_text(encoding="utf-8") for path in (ROOT / "README.md", *(ROOT / "docs").rglob("*.md"))}


def test_every_link_leads_to_a_file_and_a_heading():
    broken = []
    for page, text in PAGES.items():
        for link, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", text):
            target = (page.parent / link).resolve() if link else page
            headings = re.findall(r"(?m)^#+ (.*)", PAGES.get(target, ""))
            anchors = [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
            if not target.exists() or (anchor and anchor not in anchors):
                broken.append(f"{page.name}: {link}#{anchor}")
    assert not broken


def test_every_command_flag_setting_and_format_is_in_the_manual():
    words = set(re.findall(r"-{0,2}\w[\w-]*", " ".join(PAGES.values())))
    lines = Path(__file__).with_name("surface.txt").read_text().splitlines()
    names = {
        re.split("[ .]", line)[-1] for line in lines if re.match(r"command .* -|setting|reads|writes|learns", line)
    }
    assert names - words == set()


@pytest.fixture
def files(tmp_path):
    """What the guides ask their reader to bring, in the toy language."""
    formal, informal = dict(toy.pairs("Sie")), toy.pairs("du")
    references = [Record(source=source, correction=text) for source, text in informal]
    shown = [
        (source, text, good) for source, liked in informal for text, good in ((liked, True), (formal[source], False))
    ]
    tables = {
        "stars.csv": [Record(source=source, translation=text, rating=1 + 4 * good) for source, text, good in shown],
        "clicks.csv": [Record(source=source, translation=text, query="du") for source, text, _ in shown[:160]],
        "memory.tmx": references[:100],
        "general.tsv": references[220:],
        "train.tsv": references[:40],
        "dev.tsv": references[170:210],
        "test.tsv": references[210:],
    }
    for name, records in tables.items():
        with (tmp_path / name).open("w", encoding="utf-8", newline="") as file:
            formats.write(records, file, name[-3:], ("en", "de"))
    units = (f"<trans-unit><source>{s}</source><target>{t}</target></trans-unit>" for s, t in informal[100:120])
    (tmp_path / "job.xliff").write_text(f"<xliff><file><body>{''.join(units)}</body></file></xliff>", encoding="utf-8")
    (tmp_path / "sentences.txt").write_text("\n".join(list(formal)[:30]))


def answer_sheet():
    [sheet] = Path("shop/versions/1").glob("*.csv")
    rows = list(csv.DictReader(sheet.read_text(encoding="utf-8-sig").splitlines()))
    with Path("choices.csv").open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(row | {"preferred": "translation" if "du" in row["translation"] else "other"} for row in rows)


@pytest.mark.parametrize("guide", sorted((ROOT / "docs" / "guides").glob("*.md")), ids=lambda path: path.stem)
def test_a_guide_works_as_written(guide, files, run, wavering_model):
    text = PAGES[guide].replace("google-t5/t5-small", shlex.quote(str(wavering_model)))
    lines = re.findall(r"(?m)^backtalk (?!serve)(.*?)(?: > (\S+))?$", text)
    assert lines
    for command, file in lines:
        if "choices.csv" in command:
            answer_sheet()
        printed = run(shlex.split(command)).out
        if file:
            Path(file).write_text(printed, encoding="utf-8")
        if command.startswith("init"):
            with Path(command.split()[1], "backtalk.toml").open("a") as settings:
                settings.write("[learn]\nlearning_rate = 0.004\nepochs = 1\n")
