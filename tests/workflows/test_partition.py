import random
import string

from backtalk.progress import Progress
from backtalk.storage.database.parts import MIN_JUDGED, load_parts
from backtalk.text.source_keys import source_key
from backtalk.workflows.judge.partition import partition_sources, remember_test_sets
from backtalk.workflows.workspace import Workspace


def test_a_small_log_holds_out_enough_sources_that_can_be_judged_on(new_project):
    lines = [(f"Parcel {at} is late.", f"Paket {at} ist spät.") for at in range(70)]
    joined = [(f"{a} {b}", f"{x} {y}") for (a, x), (b, y) in zip(lines[:15], lines[15:30], strict=True)]
    project = new_project("m", *({"source": source, "correction": text} for source, text in lines + joined))
    assert len(partition_sources(Workspace(project.path, Progress())).held_out_data.judged) == MIN_JUDGED


def unlike_rows(count, seed=0, **fields):
    rng = random.Random(seed)
    words = (" ".join("".join(rng.choices(string.ascii_lowercase, k=6)) for _ in range(5)) for _ in range(count))
    return [{"source": f"{text}.", "correction": "Das Paket kommt leider etwas später.", **fields} for text in words]


def near_copy(row):
    return row | {"source": "x" + row["source"]}


def parts_of(project, rows):
    partition_sources(project._workspace)
    with project._workspace.database.reading() as connection:
        found = load_parts(connection, (source_key(row["source"]) for row in rows))
    return [found[source_key(row["source"])] for row in rows]


def test_a_new_near_copy_gets_the_part_of_its_original_which_keeps_its_part(new_project, jsonl):
    rows = unlike_rows(320)
    project, copies = new_project("m", *rows), [near_copy(row) for row in rows[:150]]
    before = parts_of(project, rows)
    assert set(before[:150]) == {"train", "select", "judge"}
    project.import_files(jsonl("copies.jsonl", copies))
    assert parts_of(project, rows + copies) == before + before[:150]


def test_near_copies_that_arrive_together_share_a_part(new_project, jsonl):
    rows, dev = unlike_rows(200), unlike_rows(10, seed=1)
    copies = [near_copy(row) for row in rows[:60] + dev]
    project = new_project("m", *rows, *copies)
    remember_test_sets(project._workspace, jsonl("dev.jsonl", dev), None)
    assert parts_of(project, copies) == parts_of(project, rows[:60] + dev)
    assert parts_of(project, rows).count("judge") >= MIN_JUDGED


def test_judged_sources_are_grouped_by_the_documents_of_the_feedback_and_of_dev_files(new_project, jsonl):
    def in_chats(rows):
        return [row | {"document": f"chat {at % 12}"} for at, row in enumerate(rows)]

    def groups(project):
        held_out = partition_sources(project._workspace).held_out_data
        return len(held_out.judged), len(set(held_out.groups(held_out.judged)))

    assert groups(new_project("m", *in_chats(unlike_rows(400)))) == (80, 12)
    project = new_project("m", name="other")
    remember_test_sets(project._workspace, jsonl("dev.jsonl", in_chats(unlike_rows(60))), None)
    assert groups(project) == (60, 12)
    remember_test_sets(project._workspace, jsonl("dev.jsonl", unlike_rows(60)), None)
    assert groups(project) == (60, 60)
