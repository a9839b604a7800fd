import shutil

import pytest
import toy

from backtalk import InputError, Project


def with_versions(project, model, count):
    for number in range(1, count + 1):
        shutil.copytree(model, project.path / "versions" / str(number))
    return project


@pytest.mark.parametrize("name", ["copy.zip", "copy.tar.gz"])
def test_a_backup_taken_during_a_write_unpacks_as_the_whole_project(
    either_database, new_project, formal_model, tmp_path, name
):
    project = with_versions(new_project(formal_model, *toy.corrections("du", 0, 5, rater="a")), formal_model, 1)
    project.promote(1)
    project.keys.add("shop", rights="translate")
    with project._workspace.database.writing() as connection:
        connection.exec_driver_sql("UPDATE records SET data = 'half-written'")
        for _ in range(2):
            result = project.backup(tmp_path / name)
        connection.rollback()
    shutil.unpack_archive(result.path, tmp_path / "restored")
    restored = Project.open(tmp_path / "restored")
    assert (result.records, result.versions, restored.status()) == (5, [1], project.status())
    assert (list(restored.records()), restored.keys.list()) == (list(project.records()), project.keys.list())
    assert restored.translate(["You see the red car."]) == ["Sie sehen das rote Auto."]
    assert "database_url" not in (restored.path / "backtalk.toml").read_text()


def test_a_backup_overwrites_nothing_but_a_backup(new_project):
    project = new_project()
    with pytest.raises(InputError, match="no earlier backup"):
        project.backup(project.path / "feedback.db")


def test_prune_keeps_the_newest_and_those_in_use_and_rollback_skips_the_rest(new_project, formal_model):
    project = with_versions(new_project(formal_model), formal_model, 6)
    for version in (1, 2, 3):
        project.promote(version)
    (project.path / "run").mkdir()
    (project.path / "run" / "checkpoint.pt").touch()
    planned = project.prune(keep=1, dry_run=True)
    assert (planned.versions, planned.run, len(project.versions())) == ([1, 4, 5], True, 7)
    assert project.prune(keep=1) == planned
    assert sorted(path.name for path in (project.path / "versions").iterdir()) == ["2", "3", "6"]
    assert [project.rollback().current for _ in range(2)] == [2, 0]
    assert not (project.path / "run").exists()
