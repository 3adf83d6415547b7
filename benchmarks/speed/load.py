"""Checks every answer that `recurra serve` gives to many clients while its live version changes.

Versions 1 and 2 take turns from the start. Version 3, which the server has never seen, is published
after a quarter of the time, and joins in. Exits with 1 if any request fails or is mixed up.
"""

import argparse
import itertools
import json
import math
import shutil
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass, field
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from threading import Event
from typing import Any, NamedTuple
from urllib.parse import urlsplit

import numpy as np
from rest_models import (
    MODELS,
    TOLERANCE,
    cases_of,
    instances,
    request_body,
    train,
    use_home,
    workspace,
)
from rest_servers import BIN, Server, recurra_server
from timing import print_header, print_row

import recurra
from recurra.pipeline.home import Home
from recurra.serving.repository import Repository

VERSIONS = (1, 2, 3)
UNSEEN = 3
INPUTS_A_CASE = 4  # For each client.
SECONDS_BETWEEN_CHANGES = 1
SECONDS_BETWEEN_SAMPLES = 0.5


class Question(NamedTuple):
    body: bytes
    answers: dict[int, dict[str, Any]]  # By version.

    def version_of(self, answer: dict[str, Any]) -> int | None:
        for version, expected in self.answers.items():
            pairs = zip(answer["probabilities"], expected["probabilities"], strict=True)
            is_close = all(math.isclose(*pair, abs_tol=TOLERANCE) for pair in pairs)
            if is_close and answer["label"] == expected["label"]:
                return version
        return None


@dataclass
class Tally:
    milliseconds: list[float] = field(default_factory=list)
    versions: list[int | None] = field(default_factory=list)  # None for a mix-up.
    failures: list[str] = field(default_factory=list)


def make_questions(model: str, count: int) -> list[Question]:
    inputs = [each for case in cases_of(model) for each in instances(case, count)]
    answers = {version: recurra.load(model, version).predict(inputs) for version in VERSIONS}
    rows = np.array([answer["probabilities"] for each in answers.values() for answer in each])
    nearest = min(np.abs(rows[:n] - rows[n]).max(axis=1).min() for n in range(1, len(rows)))
    assert nearest > 2 * TOLERANCE, "Two answers are too alike for a mix-up to show."
    return [
        Question(request_body(given), {version: answers[version][n] for version in VERSIONS})
        for n, given in enumerate(inputs)
    ]


def ask(url: str, questions: list[Question], stop: Event, tally: Tally) -> None:
    """With http.client, which takes little from the server's cores and never retries."""
    address = urlsplit(url)
    with closing(HTTPConnection(address.netloc, timeout=30)) as http:
        for question in itertools.cycle(questions):
            started = time.perf_counter()
            try:
                http.request(
                    "POST", address.path, question.body, {"Content-Type": "application/json"}
                )
                reply = http.getresponse()
                content = reply.read()
                tally.milliseconds.append(1000 * (time.perf_counter() - started))
                if reply.status != 200:
                    raise HTTPException(f"{reply.status} {content[:200]!r}")
                (answer,) = json.loads(content)["predictions"]
                tally.versions.append(question.version_of(answer))
            except (OSError, HTTPException, ValueError, LookupError, TypeError) as error:
                tally.failures.append(repr(error))
                http.close()
            if stop.is_set():
                return


def change_versions(model: str, unseen: Path, publish_at: float, stop: Event) -> int:
    """Returns how many changes it made. Only one is by the command, which takes seconds to load."""
    repository, changes = Repository(Home.current().models), 0
    while not stop.wait(SECONDS_BETWEEN_CHANGES):
        with repository.lock(model):
            if is_publishing := unseen.exists() and time.monotonic() >= publish_at:
                repository.publish(unseen, model, UNSEEN)
            else:
                following = repository.live(model) % len(repository.versions(model)) + 1
                repository.promote(model, following)
        changes += 1
        if is_publishing:
            command = [BIN / "recurra", "promote", model, "1", "--json"]
            subprocess.run(command, stdout=subprocess.DEVNULL, check=True)
            changes += 1
    return changes


def resident_megabytes(server: Server) -> float:
    """With the supervisor, and any other process that it has started."""
    return sum(process.memory_info().rss for process in server.processes()) / 1e6


def run(
    model: str, unseen: Path, questions: list[Question], clients: int, seconds: int
) -> tuple[Tally, int, list[float]]:
    """What the clients saw, the number of changes, and the samples of memory."""
    tally, stop, memory = Tally(), Event(), []
    with recurra_server(model) as server, ThreadPoolExecutor(clients + 1) as pool:
        try:
            started = time.monotonic()
            asking = [
                pool.submit(ask, server.url, questions[n::clients], stop, tally)
                for n in range(clients)
            ]
            changing = pool.submit(change_versions, model, unseen, started + seconds / 4, stop)
            while time.monotonic() < started + seconds:
                time.sleep(SECONDS_BETWEEN_SAMPLES)
                if tally.versions:  # Only once a model is loaded.
                    memory.append(resident_megabytes(server))
        finally:
            stop.set()
        for client in asking:
            client.result()
        return tally, changing.result(), memory


def report(tally: Tally, changes: int, memory: list[float]) -> list[str]:
    """Returns what went wrong."""
    answered, failures = Counter(tally.versions), Counter(tally.failures)
    versions = (f"From version {version}" for version in VERSIONS)
    print_header("Requests", "Failures", "Mix-ups", "Changes of version", *versions)
    counts = (answered.total() + failures.total(), failures.total(), answered[None], changes)
    print_row(*(f"{count:,}" for count in (*counts, *(answered[v] for v in VERSIONS))))
    if memory:
        print_header("Median, ms", "95th percentile", "99th percentile", "Longest")
        print_row(*(f"{ms:.1f}" for ms in np.percentile(tally.milliseconds, [50, 95, 99, 100])))
        print_header("Resident MB at the start", "In the middle", "At the end", "At most")
        samples = (memory[0], memory[len(memory) // 2], memory[-1], max(memory))
        print_row(*(f"{megabytes:.0f}" for megabytes in samples))

    problems = [f"{count} failed with {failure}" for failure, count in failures.most_common(5)]
    if answered[None]:
        problems.append(f"{answered[None]} answers were those of no version to their request.")
    # Or else a server that ignored every change would pass.
    return problems + [f"Version {v} never answered." for v in VERSIONS if not answered[v]]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", choices=MODELS, default="text")
    parser.add_argument("--clients", type=int, default=64)
    parser.add_argument("--seconds", type=int, default=60)
    parser.add_argument("--keep", type=Path, metavar="FOLDER", help="for models, to reuse them")
    arguments = parser.parse_args()
    model, clients = arguments.model, arguments.clients

    with workspace(arguments.keep) as (folder, scratch):
        train(model, folder, len(VERSIONS))
        # In a copy, so that kept models stay as they are.
        use_home(shutil.copytree(Home.current().root, scratch / "changing"))
        questions = make_questions(model, INPUTS_A_CASE * clients)
        repository = Repository(Home.current().models)
        with repository.lock(model):
            repository.promote(model, 1)
            unseen = repository.find(model, UNSEEN)[1].rename(scratch / "unseen")
        outcome = run(model, unseen, questions, clients, arguments.seconds)
    if problems := report(*outcome):
        sys.exit("\n".join(problems))


if __name__ == "__main__":
    main()
