"""The guides' `serve` commands, settings and requests. `test_manual.py` runs their other commands."""

import json
import os
import re
import shlex
import subprocess
from pathlib import Path

import pytest
import services
import typer

from backtalk.cli.main import app

GUIDES = {path.stem: path.read_text("utf-8") for path in (Path(__file__).parents[2] / "docs" / "guides").glob("*.md")}


@pytest.mark.parametrize("name", sorted(name for name, text in GUIDES.items() if "backtalk serve " in text))
def test_a_guides_server_starts_and_answers_its_requests(name, new_project, formal_model, serve):
    text, project = GUIDES[name], new_project(formal_model)
    with (project.path / "backtalk.toml").open("a") as settings:
        settings.writelines(re.findall(r"(?ms)^```toml\n(\[serve\].*?)^```", text))
    for arguments in re.findall(r"backtalk serve ([^`\n]*)", text):
        options = typer.main.get_command(app).commands["serve"].make_context("serve", shlex.split(arguments)).params
        client, last_id = serve(project, options["learn_every"]), ""
        assert client.get("/health").json()["status"] == "ok"
    for request in re.findall(r"(?m)^curl (localhost:8000.*)", text):
        arguments = shlex.split(request.replace("localhost:8000", client.url).replace("THE ID", last_id))
        command = [services.find_program("curl"), "--silent", "--fail-with-body", *arguments]
        done = subprocess.run(command, capture_output=True, text=True, env=os.environ | {"no_proxy": "*"})
        assert done.returncode == 0, done.stdout
        last_id = json.loads(done.stdout).get("translations", [{"id": last_id}])[0]["id"]
