import io
import json
import sys
from types import SimpleNamespace

import pytest

from backtalk.cli.main import main


@pytest.fixture
def run(monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(tmp_path)

    def run(command, stdin=b"", status=0):
        monkeypatch.setattr(sys, "argv", ["backtalk", *command.split()])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        with pytest.raises(SystemExit) as exit:
            main()
        out, err = capsys.readouterr()
        assert exit.value.code == status, err
        return SimpleNamespace(out=out, err=err, json=lambda: json.loads(out))

    return run
