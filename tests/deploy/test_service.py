import subprocess
import sys
from pathlib import Path

import pytest
from services import find_program

UNIT = Path(__file__).parents[2] / "deploy" / "backtalk.service"


@pytest.mark.slow
def test_systemd_finds_no_fault_in_the_unit(tmp_path):
    # The program must exist.
    (unit := tmp_path / UNIT.name).write_text(UNIT.read_text().replace("/opt/backtalk/bin/backtalk", sys.executable))
    done = subprocess.run([find_program("systemd-analyze"), "verify", unit], capture_output=True, text=True)
    assert (done.returncode, UNIT.name in done.stderr) == (0, False), done.stderr


@pytest.mark.slow
def test_after_a_clean_stop_nginx_answers_in_the_usual_shape(site):
    client = site.client()
    client.get("/health").raise_for_status()
    site.process.terminate()
    assert site.process.wait(90) == 0
    for answer in (client.get("/health"), client.post("/v1/translate", json={"text": "car"})):
        assert (answer.status_code, list(answer.json())) == (503, ["error"])


@pytest.mark.parametrize(("trusted", "warnings"), [("127.0.0.1", 0), ("192.0.2.1", 1)])
def test_a_proxy_that_is_not_trusted_is_named_once(
    new_project, formal_model, serve, notes, monkeypatch, trusted, warnings
):
    monkeypatch.setenv("FORWARDED_ALLOW_IPS", trusted)
    key = (project := new_project(formal_model)).keys.add("me", rights="admin").key
    client, forwarded = serve(project), {"X-Forwarded-Proto": "https"}
    client.get("/v1/versions", headers=forwarded)
    assert "FORWARDED_ALLOW_IPS" not in notes
    for _ in range(2):
        client.get("/v1/versions", headers=forwarded | {"Authorization": f"Bearer {key}"}).raise_for_status()
    assert sum("from 127.0.0.1 are ignored" in note for note in notes.notes) == warnings
