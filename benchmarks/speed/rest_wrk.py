"""Loads a server with wrk, which is light enough to share its cores."""

import json
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

from rest_servers import HERE, Server


class Figures(NamedTuple):
    rate: float  # Requests a second.
    median_ms: float  # Only of one client.


def require_wrk() -> None:
    if not shutil.which("wrk"):
        sys.exit("This benchmark needs wrk. Run `apt-get install wrk` or `brew install wrk`.")


def hit(server: Server, bodies: Path, clients: int, seconds: int) -> Figures:
    """Each client posts the next line of `bodies` as soon as it has an answer."""
    options = ["-t1", f"-c{clients}", f"-d{seconds}s", "--timeout=60s", f"-s{HERE / 'rest.lua'}"]
    command = ["wrk", *options, server.url, "--", str(bodies), str(clients)]
    output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    result = json.loads(output.splitlines()[-1])
    if result["not_200"] or result["socket_errors"]:
        sys.exit(f"{server.url} failed: {result}\n{server.log.read_text()[-4000:]}")
    server.wait_until_idle()
    return Figures(result["rate"], result["median_ms"] or float("inf"))
