from sqlalchemy import Engine, event

from backtalk import Project
from backtalk.progress import Progress
from backtalk.storage.database import parts, records
from backtalk.workflows.workspace import Workspace


def votes(start, stop, **more):
    return [{"source": f"car {n}", "translation": f"Auto {n}", "rating": 5, **more} for n in range(start, stop)]


def test_counts_follow_batches_duplicates_dry_runs_and_retractions(new_project, jsonl, either_database):
    project = new_project("m", *votes(0, 1200), *votes(0, 3, errors=[], rater="ann"))
    project.import_files(jsonl("dry.jsonl", votes(2000, 2007)), dry_run=True)
    project.import_files(jsonl("more.jsonl", [*votes(1190, 1205), {"source": "bike", "correction": "Rad"}]))
    status = project.status()
    assert (status.records, status.kinds) == (1209, {"rating": 1208, "marking": 3, "correction": 1})
    assert [each.records for each in status.imports] == [1203, 6]
    project.retract(rater="ann")
    project.retract(import_number=2)
    status = project.status()
    assert (status.records, status.retracted, status.kinds) == (1200, 9, {"rating": 1200})


def test_later_kinds_are_those_of_active_records(new_project, either_database):
    project = new_project("m", *votes(0, 2, errors=[]), {"source": "bike", "correction": "Rad", "id": "last"})

    def after(number):
        with Workspace(project.path, Progress()).database.reading() as connection:
            return records.kinds_after(connection, number)

    assert [after(1), after(2), after(3)] == [{"rating", "marking", "correction"}, {"correction"}, set()]
    project.retract(id="last")
    assert [after(1), after(2)] == [{"rating", "marking"}, set()]


def test_status_does_no_more_work_on_a_larger_log(new_project, jsonl):
    project = new_project("m", *votes(0, 10))

    def instructions():
        steps = []

        def watch(connection):
            connection.connection.driver_connection.set_progress_handler(lambda: steps.append(1), 1)

        event.listen(Engine, "begin", watch)
        try:
            Project.open(project.path).status()
        finally:
            event.remove(Engine, "begin", watch)
        return len(steps)

    few = instructions()
    project.import_files(jsonl("more.jsonl", votes(10, 2000)))
    with Workspace(project.path, Progress()).database.writing() as connection:
        parts.add_parts(connection, {str(number): "train" for number in range(2000)})
    assert 0 < instructions() < few + 200
