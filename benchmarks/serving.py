"""Measure the speed of `serve` and whether its memory grows, and print that table of docs/benchmarks.md.

    python benchmarks/serving.py --data DIR

Use an idle Linux machine. The server runs t5-small with SQLite. The clients run on the same machine, so they send raw
HTTP over open connections to use as little processor time as possible.
"""

import argparse
import asyncio
import json
import os
import re
import subprocess
import sys
import time
from collections.abc import Iterable
from pathlib import Path
from statistics import quantiles
from tempfile import TemporaryDirectory

from corpora import Corpora, new_project

CLIENTS = 16

Call = tuple[str, dict]


async def _client(port: int, key: str, calls: Iterable[Call], latencies: list[float]) -> None:
    reader, writer = await asyncio.open_connection("127.0.0.1", port)
    for path, fields in calls:
        body, started = json.dumps(fields).encode(), time.perf_counter()
        head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {key}\r\n"
        writer.write(f"{head}Content-Type: application/json\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body)
        answer = (await reader.readuntil(b"\r\n\r\n")).decode()
        content = await reader.readexactly(int(re.search(r"(?i)content-length: (\d+)", answer)[1]))
        if answer.split()[1] not in ("200", "201"):
            sys.exit(f"{path} failed: {content.decode()}")
        latencies.append(time.perf_counter() - started)
    writer.close()


def load(port: int, key: str, calls: list[Call], clients: int) -> tuple[float, list[float]]:
    """Send the requests, and return the number of requests per second and each request's latency in seconds."""
    latencies, shared = [], iter(calls)

    async def run() -> None:
        await asyncio.gather(*(_client(port, key, shared, latencies) for _ in range(clients)))

    started = time.perf_counter()
    asyncio.run(run())
    return len(calls) / (time.perf_counter() - started), latencies


def measure(port: int, key: str, process: int, sources: list[str]) -> None:
    def ratings(count: int) -> list[Call]:
        return [("/v1/feedback", {"source": sources[n % 500], "translation": "Ja", "rating": 4}) for n in range(count)]

    def row(label: str, calls: list[Call], clients: int) -> float:
        rate, latencies = load(port, key, calls, clients)
        cuts = quantiles(latencies, n=20)
        print(f"| {label} | {clients} | {rate:,.1f} | {1000 * cuts[9]:,.0f} | {1000 * cuts[18]:,.0f} |", flush=True)
        return rate

    lines = [("/v1/translate", {"text": source}) for source in sources]
    load(port, key, lines[-32:], CLIENTS)
    print(
        "| Requests | Clients | Requests per second | Median latency, ms | 95th percentile, ms |\n" + "|---" * 5 + "|"
    )
    row("Feedback", ratings(1000), 1)
    row("Feedback", ratings(10_000), CLIENTS)
    alone, together = (row("Translation", lines[:128], clients) for clients in (1, CLIENTS))
    print(f"\n{CLIENTS} clients get {together / alone:.1f} times as many translations per second as one client.")
    sizes = []
    for turn in range(6):
        calls = ratings(2000)
        calls[::10] = [lines[(200 * turn + n) % len(lines)] for n in range(200)]
        load(port, key, calls, CLIENTS)
        sizes.append(int(re.search(r"VmRSS:\s+(\d+)", Path(f"/proc/{process}/status").read_text())[1]) * 1024 / 1e6)
    print("Memory in MB after each 2,000 requests (a tenth are translations):", ", ".join(f"{mb:.0f}" for mb in sizes))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, default=os.environ.get("BACKTALK_DATA"), help="the public data")
    arguments = parser.parse_args()
    if arguments.data is None:
        parser.error("give --data, or set BACKTALK_DATA")
    with TemporaryDirectory() as folder:
        sources = [source for source, _ in Corpora(arguments.data, Path(folder)).test_set("chat")]
        key = new_project(Path(folder)).keys.add("load", rights=["translate", "annotate"]).key
        command = [sys.executable, "-m", "backtalk", "serve", "-C", folder, "--port", "0"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as server:
            try:
                port = next(int(found[1]) for line in server.stderr if (found := re.search(r"127.0.0.1:(\d+)", line)))
                measure(port, key, server.pid, sources)
            finally:
                server.terminate()


if __name__ == "__main__":
    main()
