"""A plain `learn` continues from the current version, starts afresh, or finds nothing new."""

import json
import shutil
import signal
import subprocess
import sys

import pytest
import stand_in
import toy

from backtalk import InputError, Project
from backtalk.evidence.audit.filters import FLAGGED
from backtalk.storage.manifest import Manifest, from_ranges
from backtalk.text.source_keys import source_key

NEW = toy.corrections("du", 150, 180)


def manifest(project, version):
    return Manifest.model_validate_json((project.path / f"versions/{version}/manifest.json").read_bytes())


def learned(project, version):
    return set(from_ranges(manifest(project, version).feedback.learned))


def trained_rows(project):
    """Return the first import's rows that version 1 learned."""
    rows = toy.corrections("du", 0, 150)
    return [rows[number - 1] for number in sorted(learned(project, 1))]


@pytest.fixture(scope="session")
def second_run(first_run, tmp_path_factory):
    """Version 2 continued from version 1 with the records of `NEW`, and was not promoted."""
    project = Project.open(shutil.copytree(first_run.folder, tmp_path_factory.mktemp("second-run") / "project"))
    rows = [row | {"id": f"new-{index}"} for index, row in enumerate(NEW)]
    project.import_files(toy.write_jsonl(project.path / "new.jsonl", rows))
    result = project.learn()
    assert (result.version, result.promoted) == (2, False)
    return project, result


@pytest.fixture
def continued(second_run, tmp_path, notes):
    return Project.open(shutil.copytree(second_run[0].path, tmp_path / "continued"), progress=notes)


@pytest.fixture
def add(jsonl):
    names = (f"more-{index}.jsonl" for index in range(100))
    return lambda project, rows: project.import_files(jsonl(next(names), rows))


def test_it_trains_on_the_new_feedback_and_a_sample_of_the_old(second_run):
    project, result = second_run
    first, second = manifest(project, 1), manifest(project, 2)
    new = learned(project, 2) - learned(project, 1)
    assert (second.parent, result.against) == (1, 1)
    assert new == set(range(151, 181)) - set(from_ranges(second.feedback.held_out))
    assert 0 < second.feedback.rehearsed < len(learned(project, 1))
    assert second.curve.steps < first.curve.steps
    assert (second.curve.chosen_step, result.set_aside) == (second.curve.steps, {})
    assert f"trained on {len(new)} new records" in " ".join(result.notes)


def test_the_counts_include_what_the_ancestors_learned(second_run):
    project, result = second_run
    count = len(learned(project, 2))
    assert learned(project, 1) < learned(project, 2)
    assert result.learned == result.lessons[0].learned == project.versions()[2].records == count
    card = (project.path / "versions/2/README.md").read_text()
    assert f"| {count} |" in card
    assert f"include the {len(learned(project, 1))} records of its ancestors" in card
    source = trained_rows(project)[0]["source"]
    assert project.erase(containing=source, dry_run=True).versions == [1, 2]


def test_a_new_correction_is_learned_and_the_old_habit_stays(learned_shop, add):
    rows = [row for row in toy.corrections("du", 150) if "tent" in row["source"]]
    add(learned_shop, [row | {"correction": row["correction"].replace("Zelt", "Haus")} for row in rows])
    learned_shop.learn()
    assert manifest(learned_shop, 2).parent == 1
    others = [row for row in trained_rows(learned_shop) if "tent" not in row["source"]]
    old = learned_shop.translate([row["source"] for row in others], version=2)
    assert sum(each.startswith("du ") for each in old) == len(others)
    before, after = (learned_shop.translate([row["source"] for row in rows], version=each) for each in (1, 2))
    assert sum("Haus" in each for each in after) > sum("Haus" in each for each in before) + 3


def test_nothing_that_an_ancestor_trained_on_is_judged_on(learned_shop, add, jsonl, first_run):
    add(learned_shop, NEW)
    result = learned_shop.learn(dev=jsonl("dev.jsonl", trained_rows(learned_shop)[:40]))
    assert manifest(learned_shop, 2).parent == 1
    assert "40 test lines were left out: their sentences are in the train part." in result.notes
    assert result.judged <= first_run.result.judged + len(NEW)


def test_with_nothing_new_the_last_verdict_is_returned(learned_shop, first_run):
    result = learned_shop.learn(minutes=5)
    assert (result.version, result.verdict, result.promoted, result.nothing_new) == (1, "better", False, True)
    assert "no new feedback" in result.reasons[0]
    assert result.scores == first_run.result.scores
    assert (len(learned_shop.versions()), first_run.result.nothing_new) == (2, False)


def test_with_nothing_new_the_command_succeeds_without_importing_torch(learned_shop):
    script = "import sys; from backtalk.cli.main import main\ntry: main()\nfinally: assert 'torch' not in sys.modules"
    done = subprocess.run([sys.executable, "-c", script, "learn", "-C", learned_shop.path], capture_output=True)
    assert (done.returncode, done.stderr) == (0, b"")
    assert done.stdout.startswith(b"There is no new feedback to learn from since version 1")


def test_a_candidate_that_was_not_promoted_is_not_made_again_but_its_feedback_stays_new(continued, add):
    assert (continued.learn().version, len(continued.versions())) == (2, 3)
    add(continued, toy.corrections("du", 180, 190))
    assert continued.learn().version == 3
    assert manifest(continued, 3).parent == 1
    assert learned(continued, 2) < learned(continued, 3)


def test_a_rolled_back_version_is_not_made_again(learned_shop):
    learned_shop.rollback()
    assert learned_shop.learn().nothing_new


def test_a_run_with_options_does_not_stand_for_the_plain_run(shop):
    shop.learn(settings={"learning_rate": 1e-9, "epochs": 1})
    result = shop.learn()
    assert (result.version, result.promoted, manifest(shop, 2).parent) == (2, True, 0)


def test_new_test_sets_with_nothing_new_judge_the_last_version_again(learned_shop, jsonl, first_run):
    dev = jsonl("dev.jsonl", toy.corrections("du", 200, 240))
    result = learned_shop.learn(dev=dev)
    assert (result.version, result.nothing_new, result.judged > first_run.result.judged) == (1, True, True)
    assert "judged again" in result.reasons[1]
    assert not any("judged again" in reason for reason in learned_shop.learn(dev=dev).reasons)


def test_new_records_that_teach_nothing_make_no_version_and_count_as_seen(learned_shop, add, notes):
    source = trained_rows(learned_shop)[0]["source"]
    add(learned_shop, [{"id": "low", "source": source, "translation": "Rad", "rating": 1}])
    assert "backtalk learn" in learned_shop.status().next_step
    result = learned_shop.learn()
    assert result.nothing_new
    assert "1 new, but set aside: has a correction, which says more." in result.reasons
    assert "backtalk learn" not in learned_shop.status().next_step
    assert learned_shop.fate("low").state == "set aside"
    assert not any("set aside" in reason for reason in learned_shop.learn().reasons)


def test_new_records_that_are_all_held_out_judge_the_last_version_again(new_project, formal_model, add):
    project = new_project(formal_model, *toy.corrections("du", 0, 50))
    project.promote(project.learn().version)
    add(project, NEW)
    result = project.learn()
    assert (result.version, result.judged, result.reasons[1]) == (1, 30, "30 new, but held out for judging.")


def test_a_visitors_text_is_new_once_it_is_approved(learned_shop, add):
    add(learned_shop, [NEW[0] | {"id": "tip", "origin": "anonymous"}])
    assert "wait for approval" in learned_shop.learn().reasons[1]
    learned_shop.approve("tip")
    assert "backtalk learn" in learned_shop.status().next_step
    assert learned_shop.learn().version == 2
    assert learned(learned_shop, 2) - learned(learned_shop, 1) == {151}
    learned_shop.promote(2)
    learned_shop.reject("tip")
    assert "have been rejected since" in manifest(learned_shop, learned_shop.learn().version).feedback.afresh


def test_weak_feedback_continues_with_a_rehearsal_of_the_corrections(learned_shop, add):
    good, bad = toy.pairs("du", 150, 170), toy.pairs("Sie", 170, 180)
    add(learned_shop, [{"source": s, "translation": t, "rating": 5 if t[0] == "d" else 1} for s, t in good + bad])
    result = learned_shop.learn()
    use = manifest(learned_shop, 2).feedback
    assert learned(learned_shop, 2) - learned(learned_shop, 1) == set(range(151, 171)) - set(from_ranges(use.held_out))
    assert (list(result.set_aside), use.rehearsed > 0) == (["rated too low"], True)
    learned_shop.promote(2)
    assert learned_shop.learn().nothing_new


@pytest.mark.parametrize("options", [{"seed": 0}, {"method": "auto"}, {"from_version": 0}, {"settings": {"epochs": 3}}])
def test_options_for_comparing_start_from_version_0(learned_shop, options):
    assert learned_shop.learn(**options).version == 2
    assert (manifest(learned_shop, 2).parent, manifest(learned_shop, 2).feedback.inherited) == (0, None)


def test_much_new_feedback_starts_afresh_unless_the_time_is_limited(learned_shop, add, notes):
    add(learned_shop, [{"source": f"{s} {s}", "correction": f"{t} {t}"} for s, t in toy.pairs("du", 100)])
    result = learned_shop.learn()
    assert "Starting afresh from version 0, because 152 of the" in notes
    assert "It was trained afresh" in " ".join(result.notes)
    learned_shop.promote(1)
    add(learned_shop, NEW)
    assert manifest(learned_shop, learned_shop.learn(minutes=5).version).parent == 1


@pytest.mark.parametrize("how", ["retracted", "erased"])
def test_it_starts_afresh_if_a_pruned_ancestors_record_is_withdrawn(learned_shop, add, notes, how):
    add(learned_shop, [NEW[0] | {"id": "wrong", "source": trained_rows(learned_shop)[0]["source"]}])
    learned_shop.promote(learned_shop.learn().version)
    add(learned_shop, NEW)
    learned_shop.promote(learned_shop.learn().version)
    for version in 1, 2:
        shutil.rmtree(learned_shop.path / f"versions/{version}")
    assert learned_shop.fate("wrong").in_use
    (learned_shop.retract if how == "retracted" else learned_shop.erase)(id="wrong")
    assert learned_shop.learn().version == 4
    assert f"Starting afresh from version 0, because version 3 learned from records that have been {how}" in notes
    assert 151 not in learned(learned_shop, 4)
    assert learned_shop.learn().nothing_new


def test_pruning_an_ancestor_does_not_make_an_unlearned_retraction_count(continued, add):
    continued.promote(2)
    shutil.rmtree(continued.path / "versions/1")
    held_out = max(from_ranges(manifest(continued, 2).feedback.held_out))
    continued.retract(id=f"new-{held_out - 151}")
    add(continued, toy.corrections("du", 180, 190))
    assert manifest(continued, continued.learn().version).parent == 2


def test_a_retraction_from_a_candidate_alone_continues_from_the_current_version(continued):
    number = max(learned(continued, 2))
    continued.retract(id=f"new-{number - 151}")
    assert manifest(continued, continued.learn().version).parent == 1
    assert learned(continued, 3) == learned(continued, 2) - {number}


def test_a_rater_who_is_flagged_later_makes_it_start_afresh(learned_shop, add, notes, monkeypatch):
    add(learned_shop, NEW)
    flagged = min(learned(learned_shop, 1))

    def flag_one(workspace, settings, page, train):
        return {number: record for number, record in train.items() if number != flagged}, {flagged: FLAGGED}, []

    monkeypatch.setattr("backtalk.workflows.learn.training_run.filter_feedback", flag_one)
    assert (manifest(learned_shop, learned_shop.learn().version).parent, flagged in learned(learned_shop, 2)) == (
        0,
        False,
    )
    assert "because version 1 learned from raters whom the audit now flags" in notes


def test_a_version_from_the_from_option_needs_its_ancestors(learned_shop, add, notes):
    learned_shop.promote(learned_shop.learn(from_version=1).version)
    shutil.rmtree(learned_shop.path / "versions/1")
    assert manifest(learned_shop, learned_shop.learn().version).parent == 0
    assert "an ancestor of version 2 was pruned" in notes


def test_changed_settings_start_afresh(learned_shop, notes):
    settings = learned_shop.path / "backtalk.toml"
    settings.write_text(settings.read_text() + "checkpoint_seconds = 5\n")
    assert Project.open(learned_shop.path).learn().nothing_new
    settings.write_text(settings.read_text().replace("epochs = 3", "epochs = 1"))
    assert Project.open(learned_shop.path, progress=notes).learn().version == 2
    assert "backtalk.toml has changed since version 1 was trained (epochs)" in notes


def test_a_version_of_the_first_release_is_continued(learned_shop, add):
    path = learned_shop.path / "versions/1/manifest.json"
    path.write_text(json.dumps({k: v for k, v in json.loads(path.read_text()).items() if k != "context"}))
    (path.parent / "verdict.json").unlink()
    assert learned_shop.learn().nothing_new
    add(learned_shop, NEW)
    assert manifest(learned_shop, learned_shop.learn().version).parent == 1


def test_a_version_that_learned_unapproved_texts_is_not_continued(learned_shop, add, notes):
    settings = learned_shop.path / "backtalk.toml"
    strict = settings.read_text()
    settings.write_text(strict.replace("[learn]\n", "[learn]\ntrust_visitors = true\n"))
    add(learned_shop, [row | {"origin": "anonymous"} for row in NEW])
    learned_shop.promote(Project.open(learned_shop.path).learn().version)
    settings.write_text(strict)
    assert max(learned(learned_shop, 2)) > 150 >= max(learned(learned_shop, learned_shop.learn().version))
    assert "because version 2 learned from records that are not approved" in notes


def test_afresh_means_from_the_base_model_of_the_first_ancestor(shop, wavering_model, add):
    shop.promote(shop.learn(base=str(wavering_model)).version)
    add(shop, NEW)
    shop.promote(shop.learn().version)
    assert manifest(shop, 2).parent == 1
    shutil.rmtree(shop.path / "versions/1")
    shop.retract(import_number=2)
    third = manifest(shop, shop.learn().version)
    assert (third.parent, third.base_model) == (None, str(wavering_model))


def test_a_local_version_is_continued_where_version_0_is_an_outside_engine(formal_model, tmp_path, add, monkeypatch):
    monkeypatch.setenv("LIBRETRANSLATE_API_KEY", stand_in.KEY)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with stand_in.running() as service:
        languages = {"source_language": "en", "target_language": "de"}
        project = Project.init(tmp_path / "outside", engine="libretranslate", url=service.url, **languages)
        add(project, toy.corrections("du", 0, 30))
        project.promote(project.learn(base=str(formal_model)).version)
        assert project.learn().nothing_new
        add(project, NEW[:10])
        assert manifest(project, project.learn().version).parent == 1


def test_a_version_from_simulate_is_continued_with_all_of_the_log(shop, jsonl):
    shop.simulate(jsonl("stream.jsonl", toy.corrections("du", 200, 232)), method="er")
    shop.promote(1)
    result = shop.learn()
    assert manifest(shop, 2).parent == 1
    assert learned(shop, 2) == set(range(1, 151)) - set(from_ranges(manifest(shop, 2).feedback.held_out))
    assert "One of its ancestors learned from simulated feedback." in result.notes


def test_a_resumed_run_gives_the_same_weights(learned_shop, second_run, add, notes):
    add(learned_shop, NEW)
    notes.on_step = lambda share: share > 0.4 and signal.raise_signal(signal.SIGINT)
    with pytest.raises(KeyboardInterrupt):
        learned_shop.learn()
    notes.on_step = lambda share: None
    with pytest.raises(InputError, match="parent was 1, now 0"):
        learned_shop.learn(resume=True, from_version=0)
    learned_shop.learn(resume=True)
    weights = [(each.path / "versions/2/model.safetensors").read_bytes() for each in (learned_shop, second_run[0])]
    assert weights[0] == weights[1]
    assert manifest(learned_shop, 2).feedback == manifest(second_run[0], 2).feedback


def test_a_log_in_pages_is_continued_on_the_pages_that_have_new_records(new_project, formal_model, add):
    project = new_project(formal_model, *toy.corrections("du", 0, 150))
    with (project.path / "backtalk.toml").open("a") as settings:
        settings.write("page_records = 40\n")
    project = Project.open(project.path)
    project.promote(project.learn().version)
    row = max(trained_rows(project), key=lambda row: source_key(row["source"]))
    add(project, [row | {"correction": row["correction"].replace("du", "Sie")}])
    result = project.learn()
    assert (learned(project, 2) - learned(project, 1), result.set_aside) == ({151}, {})
    assert 0 < manifest(project, 2).feedback.rehearsed < 50
