"""Shared by the benchmarks: running and timing commands, parsing arguments, and storing results."""

import argparse
import compileall
import json
import os
import subprocess
import sys
import time
from collections.abc import Callable, Collection
from pathlib import Path

from filelock import FileLock

import backtalk as package

THREADS = int(os.environ.get("OMP_NUM_THREADS", os.cpu_count()))


def backtalk(*arguments: str | Path) -> tuple[dict, float, float]:
    """Run a command, and return its JSON, its minutes and its peak memory in GB."""
    output, seconds, memory = timed(sys.executable, "-m", "backtalk", *arguments, "--json")
    return json.loads(output), seconds / 60, memory


def timed(*command: str | Path, given: Path | None = None) -> tuple[bytes, float, float]:
    """Run a command with the file `given` as its input, and return its output, seconds and peak memory in GB."""
    started = time.monotonic()
    with (given or Path(os.devnull)).open("rb") as file:
        process = subprocess.Popen(command, stdin=file, stdout=subprocess.PIPE)
    output = process.stdout.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"This failed: {' '.join(map(str, command))}")
    seconds = usage.ru_utime + usage.ru_stime if THREADS == 1 else time.monotonic() - started
    return output, seconds, usage.ru_maxrss * 1024 / 1e9


def translate(pairs: list[tuple[str, str]], *command: str | Path) -> list[str]:
    """Translate in a separate process. A model loaded here would count towards the peak memory of later commands."""
    sources = "".join(f"{source}\n" for source, _ in pairs).encode()
    output = subprocess.run([sys.executable, *command], input=sources, stdout=subprocess.PIPE, check=True).stdout
    return output.decode().removesuffix("\n").split("\n")


def parse_arguments(description: str, out: Path, **more: str) -> argparse.Namespace:
    """`more` has the help of each further option."""
    parser = argparse.ArgumentParser(description=description, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("rows", nargs="*", metavar="ROW", help="the rows to run (default: all)")
    parser.add_argument("--data", type=Path, default=os.environ.get("BACKTALK_DATA"), help="the public data")
    parser.add_argument("--out", type=Path, default=out, help="the folder for the benchmark's projects")
    parser.add_argument("--results", type=Path, help="the JSON file of results (default: results.json in --out)")
    for name, meaning in more.items():
        parser.add_argument(f"--{name}", help=meaning)
    arguments = parser.parse_args()
    if arguments.data is None:
        parser.error("give --data, or set BACKTALK_DATA")
    arguments.out.mkdir(parents=True, exist_ok=True)
    # pip has compiled the other tools. An editable install may have no bytecode, and would compile at every start.
    compileall.compile_dir(Path(package.__file__).parent, quiet=2)
    return arguments


class Results:
    """The results file, with a line for each row. Several processes may add to it."""

    def __init__(self, arguments: argparse.Namespace):
        self._arguments, self._path = arguments, arguments.results or arguments.out / "results.json"

    def wanted(self, rows: Collection[str]) -> Collection[str]:
        if unknown := set(self._arguments.rows) - set(rows):
            sys.exit(f"There is no row {', '.join(unknown)}. Choose from {', '.join(rows)}.")
        return self._arguments.rows or rows

    def all(self) -> dict[str, dict]:
        return json.loads(self._path.read_text()) if self._path.exists() else {}

    def get(self, name: str, measure: Callable[[], dict]) -> dict:
        if name not in self.all():
            result = measure()
            with FileLock(self._arguments.out / ".lock"):
                lines = (
                    f"{json.dumps(key)}: {json.dumps(each)}" for key, each in (self.all() | {name: result}).items()
                )
                self._path.write_text("{\n" + ",\n".join(lines) + "\n}\n")
        return self.all()[name]
