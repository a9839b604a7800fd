import subprocess
import sys
from importlib import metadata


def test_the_version_is_printed_without_a_project_or_torch(tmp_path):
    command = [sys.executable, "-X", "importtime", "-m", "backtalk", "--version"]
    done = subprocess.run(command, cwd=tmp_path, check=True, capture_output=True, text=True)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.stdout == f"backtalk {metadata.version('backtalk')}\n"
    assert "typer" in imported
    assert not {"torch", "transformers"} & imported
