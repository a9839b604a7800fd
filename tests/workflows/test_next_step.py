import toy

from backtalk.storage.database import version_history
from backtalk.workflows.trials import running


def test_votes_do_not_hide_the_trial_of_an_undecided_version(learned_shop, jsonl, monkeypatch):
    project, [(source, translation)] = learned_shop, toy.pairs("du", 200, 201)
    shown = {"source": source, "translation": translation}

    def record_verdict(time):
        monkeypatch.setattr(version_history, "now", lambda: time)
        with project._workspace.database.writing() as connection:
            version_history.add_verdict(connection, 1, 0, "inconclusive", 0)

    def step_after(*rows):
        if rows:
            project.import_files(jsonl("more.jsonl", rows))
        return project.status().next_step

    project.promote(0)
    record_verdict("2001-01-01T00:00:00+00:00")
    assert "`backtalk trial start 1`" in step_after(shown | {"rating": 4}, shown | {"errors": []})
    assert step_after(shown | {"other": "Auto.", "preferred": "other"}).endswith("run `backtalk judge 1`.")
    record_verdict("2999-01-01T00:00:00+00:00")
    assert "`backtalk trial start 1`" in step_after()
    running.start_trial(project._workspace, 1, 0.5)
    both = step_after(shown | {"correction": "Auto.", "origin": "anonymous"})
    assert ("`backtalk trial status`" in both, "`backtalk review`" in both) == (True, True)
    running.stop_trial(project._workspace)
    assert "`backtalk learn`" in step_after()
