import sys

import numpy as np
import pytest

from backtalk.errors import InputError
from backtalk.evidence.metrics import get_metric


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", [entry for entry in sys.path if entry])
    yield tmp_path / "house_style.py"
    sys.modules.pop("house_style", None)


def test_function_in_the_working_directory_is_averaged_over_best_references(plugin):
    plugin.write_text("def same(translation, reference):\n    return translation == reference\n")
    metric = get_metric("house_style:same", "de")
    statistics = metric.statistics(["a", "b"], [["x", "a"], ["x"]])
    assert metric.score(statistics.sum(axis=0)) == 0.5
    assert (metric.name, metric.signature) == ("house_style:same", "nrefs:var|function:house_style:same")


def test_function_may_say_that_lower_is_better():
    def excess(translation, reference):
        return np.float32(len(translation) - len(reference))

    excess.higher_is_better = False
    metric = get_metric(excess, "de")
    assert not metric.higher_is_better
    assert metric.score(metric.statistics(["abcd"], [["a", "abc"]])[0]) == 1


@pytest.mark.parametrize(
    ("code", "name", "cause"),
    [
        ("", "absent_package.module:f", "no module `absent_package.module`"),
        ("", "house_style:", "module:function"),
        ("", "house_style.py:f", "module:function"),
        ("", "house_style:f", "house_style.py defines no `f`"),
        ("f = 3", "house_style:f", "type int"),
        ("import absent_package", "house_style:f", "raised ModuleNotFoundError.*absent_package"),
        ("def f(:", "house_style:f", "SyntaxError.*line 1"),
        ("f = lambda a, b: 1 / 0", "house_style:f", "'Rad' and 'Helm', raised ZeroDivisionError"),
        ("f = lambda a: 1", "house_style:f", "raised TypeError"),
        ("f = lambda a, b: float('nan')", "house_style:f", "returned nan"),
        ("f = lambda a, b: float('inf')", "house_style:f", "returned inf"),
        ("f = lambda a, b: None", "house_style:f", "returned None"),
        ("f = lambda a, b: '1'", "house_style:f", "returned '1'"),
    ],
)
def test_broken_plugin_is_an_input_error_with_its_cause(plugin, code, name, cause):
    plugin.write_text(code)
    with pytest.raises(InputError, match=cause):
        get_metric(name, "de").statistics(["Rad"], [["Helm"]])
