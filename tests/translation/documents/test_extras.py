import sys

import pytest
from documents import translated

from backtalk import InputError


@pytest.mark.parametrize(
    ("name", "library", "extra"),
    [("a.md", "mdit_py_plugins", "markdown"), ("a.md", "ruamel", "markdown"), ("a.yml", "ruamel", "yaml")],
)
def test_a_format_names_its_missing_extra(name, library, extra, monkeypatch):
    readers = "backtalk.translation.documents."
    for module in [*sys.modules]:
        if module.startswith((f"{library}.", f"{readers}markdown", f"{readers}yaml")):
            monkeypatch.delitem(sys.modules, module)
    monkeypatch.setitem(sys.modules, library, None)
    with pytest.raises(InputError, match=f"{name} needs the extra `{extra}`"):
        translated(name, "title: Hello")
