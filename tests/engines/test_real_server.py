"""The loop against a real server of OpenAI's protocol, with a real, small language model."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import httpx
import pytest
from services import eventually

from backtalk import BacktalkError, Project

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
pytestmark = pytest.mark.pretrained


@pytest.fixture
def url(tmp_path, monkeypatch):
    monkeypatch.delenv("OPENAI_API_KEY", raising=False)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    program, address = Path(sys.executable).with_name("transformers"), f"http://127.0.0.1:{port}"
    command = [program, "serve", MODEL, "--host=127.0.0.1", f"--port={port}", "--device=cpu", "--dtype=float32"]
    with (tmp_path / "server.log").open("wb") as log:
        server = subprocess.Popen(
            command, stdout=log, stderr=log, env=os.environ | {"HF_HUB_DISABLE_UPDATE_CHECK": "1"}
        )

    def is_up():
        assert server.poll() is None, (tmp_path / "server.log").read_text()
        try:
            return httpx.get(f"{address}/health", trust_env=False).is_success
        except httpx.TransportError:
            return False

    try:
        eventually(is_up, 600)
        yield address
    finally:
        server.kill()
        server.wait()


def test_a_correction_changes_what_a_real_model_writes_for_a_similar_line(url, tmp_path, jsonl, serve):
    options = {"engine": "openai", "url": url, "source_language": "en", "target_language": "de"}
    project = Project.init(tmp_path / "shop", model=MODEL, **options)
    line, wanted = "Thank you for waiting, Anna.", "Danke fürs Warten, Anna."
    assert project.translate([line]) != [wanted]
    rows = [
        {"source": f"Thank you for waiting, {name}.", "correction": f"Danke fürs Warten, {name}."}
        for name in ("Tom", "Maria")
    ]
    project.import_files(jsonl("fixes.jsonl", rows))
    [shown] = serve(project).post("/v1/translate", json={"text": line}).json()["translations"]
    assert (shown["translation"], shown["match"]["kind"]) == (wanted, "near")
    [usage] = project.status().usage
    assert (usage.input_tokens > 100, usage.output_tokens > 5) == (True, True)

    with pytest.raises(BacktalkError, match=r"status 40.*the model's name"):
        Project.init(tmp_path / "other", model="no-such-model", **options).translate([line])
