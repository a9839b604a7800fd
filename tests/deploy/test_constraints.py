import tomllib
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]


def test_every_dependency_has_a_tested_version_that_it_allows():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = [each for name, some in project["optional-dependencies"].items() if name != "benchmark" for each in some]
    pins = (line.split("==") for line in (ROOT / "constraints.txt").read_text().splitlines() if line[0] != "#")
    tested = {canonicalize_name(name): version for name, version in pins}
    for wanted in map(Requirement, project["dependencies"] + extras):
        assert wanted.name == "backtalk" or tested[canonicalize_name(wanted.name)] in wanted.specifier
