import json
import zipfile
from dataclasses import replace

import toy

from backtalk.storage.model_directory import VERDICT
from backtalk.storage.verdict_file import load_judgement


def test_the_latest_judgement_is_stored_without_users_text_and_follows_a_moved_project(first_run, learned_shop, run):
    folder = learned_shop.path / "versions" / "1"
    assert load_judgement(folder) == replace(first_run.result, report=folder / "report.html")
    printed = run(["judge", "1", "-C", str(learned_shop.path), "--json"]).json()
    stored = (folder / VERDICT).read_text()
    assert json.loads(stored) == printed
    assert not any(text in stored for pair in toy.pairs("du", 0, 150) for text in pair)


def test_a_stored_judgement_is_backed_up_and_its_loss_is_no_damage(learned_shop, tmp_path):
    folder = learned_shop.path / "versions" / "1"
    assert f"versions/1/{VERDICT}" in zipfile.ZipFile(learned_shop.backup(tmp_path / "backup.zip").path).namelist()
    (folder / VERDICT).write_text('{"version": ')
    assert (load_judgement(folder), learned_shop.status().damage) == (None, [])
    assert learned_shop.judge(1) == load_judgement(folder)
