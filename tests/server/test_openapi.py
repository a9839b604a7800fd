import subprocess
import sys

import pytest

from backtalk.errors import ConflictError


@pytest.mark.slow
def test_schemathesis_finds_no_server_error(project, serve, jsonl, monkeypatch, tmp_path):
    file = jsonl("items.jsonl", [{"source": "car", "translation": "Auto"}])
    project.campaigns.create("c", file, mode="choice", annotators=["a"], survey=True)
    secret = project.campaigns.links("c")[0].url.partition("#")[2]
    client = serve(project, anonymous_burst=10**6, max_text_length=200)

    def busy(*command):
        raise ConflictError("Another run is learning.")

    monkeypatch.setattr(client.service.learner, "start", busy)
    options = ["--checks", "not_a_server_error", "--max-examples", "20", "--seed", "0", "--generation-database", "none"]
    options += [
        "--header",
        f"Authorization: Bearer {secret}",
        "--phases",
        "examples,fuzzing",
        "--suppress-health-check",
        "all",
    ]
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{client.url}/openapi.json", *options]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    # It may erase the records that it has sent, but their import stays.
    assert project.status().imports
