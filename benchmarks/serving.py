"""Measure the speed, the fairness and the memory of `serve`, for the section "Serving" of docs/benchmarks.md.

    python benchmarks/serving.py --data DIR --release PATH --results benchmarks/serving.json

Two rows compare with release 0.1.0. PATH is a PYTHONPATH with that release's `src` and with `polib`.

This needs Linux. The server runs t5-small with SQLite. The clients run on the same machine, so they send raw HTTP over
open connections to use as little processor time as possible.
"""

import asyncio
import ctypes
import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import accumulate, takewhile
from pathlib import Path
from statistics import median, quantiles
from tempfile import mkdtemp

import psutil
from corpora import MODEL, Corpora
from harness import Results, parse_arguments

CLIENTS, ROUNDS, SWITCHES = 16, 2, 20
LONG_CHARACTERS, SHORT_LINES = 30_000, 60

Call = tuple[str, dict]
Times = tuple[float, float]
"""The seconds by the clock, and the seconds of the server's processor time."""


@dataclass(frozen=True)
class Server:
    port: int
    key: str
    process: psutil.Process

    def now(self) -> Times:
        clock = ctypes.c_int()
        ctypes.CDLL(None).clock_getcpuclockid(self.process.pid, ctypes.byref(clock))
        return time.perf_counter(), time.clock_gettime(clock.value)

    def since(self, start: Times) -> Times:
        return tuple(after - before for after, before in zip(self.now(), start, strict=True))

    def megabytes(self) -> int:
        return round(self.process.memory_info().rss / 1e6)

    def send(self, calls: list[Call], clients: int = 1) -> tuple[Times, list[float]]:
        """Send the requests in order. Return the time for all of them, and each request's latency in seconds."""
        latencies, shared = [], iter(calls)

        async def run() -> None:
            await asyncio.gather(*(self._client(shared, latencies) for _ in range(clients)))

        start = self.now()
        asyncio.run(run())
        return self.since(start), latencies

    async def _client(self, calls: Iterable[Call], latencies: list[float]) -> None:
        reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
        for path, fields in calls:
            body, started = json.dumps(fields).encode(), time.perf_counter()
            head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {self.key}\r\n"
            writer.write(f"{head}Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body)
            answer = (await reader.readuntil(b"\r\n\r\n")).decode()
            content = await reader.readexactly(int(re.search(r"(?i)content-length: (\d+)", answer)[1]))
            if answer.split()[1] not in ("200", "201"):
                sys.exit(f"{path} failed: {content.decode()}")
            latencies.append(time.perf_counter() - started)
        writer.close()


class Shop:
    """A new project of this checkout, or of the release that `path` holds. Its model is converted beforehand."""

    def __init__(self, out: Path, path: str | None = None):
        self.folder, self._environment = mkdtemp(dir=out), os.environ | ({"PYTHONPATH": path} if path else {})
        self._run("init", self.folder, "--model", MODEL, "--from", "en", "--to", "de")
        rights = ("--right=translate", "--right=annotate", "--right=admin")
        self._key = json.loads(self.run("key", "add", "load", *rights, "--json"))["key"]
        self.run("translate")

    def run(self, *arguments: str | Path) -> bytes:
        return self._run(*arguments, "-C", self.folder)

    def _run(self, *arguments: str | Path) -> bytes:
        command = [sys.executable, "-m", "backtalk", *arguments]
        return subprocess.run(command, env=self._environment, input=b"Hi.", stdout=subprocess.PIPE, check=True).stdout

    @contextmanager
    def serving(self) -> Iterator[Server]:
        """Start a server, whose cache is empty apart from one line that warms it up."""
        command = [sys.executable, "-m", "backtalk", "serve", "-C", self.folder, "--port", "0"]
        with subprocess.Popen(command, env=self._environment, stderr=subprocess.PIPE, text=True) as process:
            try:
                port = next(int(found[1]) for line in process.stderr if (found := re.search(r"127.0.0.1:(\d+)", line)))
                server = Server(port, self._key, psutil.Process(process.pid))
                server.send(translations(["This sentence warms the server up."]))
                yield server
            finally:
                process.terminate()


def translations(texts: Iterable[str | list[str]]) -> list[Call]:
    return [("/v1/translate", {"text": text}) for text in texts]


def rounded(values: Iterable[float]) -> list[float]:
    return [round(each, 3) for each in values]


def summary(times: Times, latencies: list[float]) -> dict:
    cuts = quantiles(latencies, n=20)
    return {"requests": len(latencies), "seconds": rounded(times), "median, 95%": rounded((cuts[9], cuts[18]))}


def load(shop: Shop, lines: list[str]) -> dict:
    """Requests of each kind, and then the memory after each of five rounds of mixed requests."""

    def ratings(count: int) -> list[Call]:
        return [("/v1/feedback", {"source": lines[n % 500], "translation": "Ja", "rating": 4}) for n in range(count)]

    rows = {}
    for clients in (1, CLIENTS):
        with shop.serving() as server:
            rows[f"new lines, {clients}"] = summary(*server.send(translations(lines[:128]), clients))
            rows[f"cached lines, {clients}"] = summary(*server.send(translations(lines[:128] * 8), clients))
            rows[f"feedback, {clients}"] = summary(*server.send(ratings(2000), clients))
    with shop.serving() as server:
        sizes = []
        for turn in range(5):
            calls = ratings(1000)
            calls[::10] = translations(lines[100 * turn : 100 * turn + 100])
            server.send(calls, CLIENTS)
            sizes.append(server.megabytes())
    return rows | {"megabytes": sizes}


def stream(shops: dict[str, Shop], lines: list[str]) -> dict:
    """The shops take turns, and each round has a new server."""
    rounds = {name: [] for name in shops}
    for _ in range(ROUNDS):
        for name, shop in shops.items():
            with shop.serving() as server:
                rounds[name].append(summary(*server.send(translations(lines), CLIENTS)))
    return rounds


def fairness(shop: Shop, short: list[str], long: list[str]) -> dict:
    """Time each short line while a long request runs, and again on an idle server that has not seen the line."""
    busy, calls = [], translations(short)
    with shop.serving() as server, ThreadPoolExecutor(1) as pool:
        running = pool.submit(server.send, translations([long]))
        for number, call in enumerate(calls):
            # The pauses vary, so that requests arrive at any point of a piece.
            time.sleep(0.2 + 0.13 * (number % 5))
            if running.done():
                break
            busy.append(server.send([call])[0])
        long_with_short = running.result()[0]
    with shop.serving() as server:
        idle = [server.send([call])[0] for call in calls[: len(busy)]]
        long_alone = server.send(translations([long]))[0]
    result = {"lines": len(busy), "long alone": rounded(long_alone), "long with short": rounded(long_with_short)}
    for at, name in enumerate(("clock", "processor")):
        before, during = ([each[at] for each in times] for times in (idle, busy))
        ratios = [slow / fast for fast, slow in zip(before, during, strict=True)]
        result[name] = {
            "idle": rounded(before),
            "busy": rounded(during),
            "median, most": rounded((median(ratios), max(ratios))),
        }
    return result


def switches(shop: Shop, corpora: Corpora, lines: list[str]) -> dict:
    """Switch between version 0 and a trained one. The project has corrections, so each is also loaded on torch."""
    corrections = Path(shop.folder, "corrections.jsonl")
    records = (json.dumps({"source": source, "correction": text}) for source, text in corpora.training()[:40])
    corrections.write_text("\n".join(records))
    shop.run("import", corrections)
    shop.run("learn", "--method", "mle", "--set", "epochs=1")
    shop.run("translate", "--version", "1")
    sizes = []
    with shop.serving() as server:
        for number in range(1, SWITCHES + 1):
            server.send([(f"/v1/versions/{number % 2}/promote", {})])
            server.send(translations(lines[:4]), 4)
            sizes.append(server.megabytes())
    return {"megabytes": sizes}


def main() -> None:
    arguments = parse_arguments(__doc__, Path("build/serving"), release="the PYTHONPATH of release 0.1.0")
    out, results, corpora = arguments.out, Results(arguments), Corpora(arguments.data, arguments.out)
    chat = list(dict.fromkeys(source for source, _ in corpora.test_set("chat")))
    support = [each.source for each in corpora.read(arguments.data / "streams/support-de/learn.jsonl")]
    news = (arguments.data / "news/newstest2019-src.eng.txt").read_text("utf-8").splitlines()
    fitting = len(list(takewhile(lambda total: total <= LONG_CHARACTERS, accumulate(len(each) + 1 for each in news))))
    paragraphs = [" ".join(news[first : min(first + 20, fitting)]) for first in range(0, fitting, 20)]
    rows = {
        "stream": lambda: stream({"0.1.0": Shop(out, arguments.release), "now": Shop(out)}, support),
        "fairness": lambda: fairness(Shop(out), chat[:SHORT_LINES], paragraphs),
        "fairness-0.1.0": lambda: fairness(Shop(out, arguments.release), chat[:SHORT_LINES], paragraphs),
        "switches": lambda: switches(Shop(out), corpora, chat),
        "load": lambda: load(Shop(out), chat),
    }
    if not arguments.release and {"stream", "fairness-0.1.0"} & set(results.wanted(rows)) - results.all().keys():
        sys.exit("The rows `stream` and `fairness-0.1.0` need --release.")
    for name in results.wanted(rows):
        print(name, json.dumps(results.get(name, rows[name]), indent=1), flush=True)


if __name__ == "__main__":
    main()
