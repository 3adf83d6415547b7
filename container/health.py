"""The image's health check, for whichever command the container runs."""

import os
import sys
from contextlib import closing
from http.client import HTTPConnection, HTTPException  # Unlike urllib, these ignore a proxy.
from itertools import pairwise
from pathlib import Path

MODELS_PORT = 8501
JOBS_PORT = 8000
COMMANDS_WITHOUT_HTTP = {"worker", "train", "tune"}


def fault(port: int, may_be_closed: bool = False) -> str | None:
    token = os.environ.get("RECURRA_TOKEN")
    headers = {"Authorization": f"Bearer {token}".encode()} if token else {}
    try:
        with closing(HTTPConnection("127.0.0.1", port, timeout=6)) as connection:
            connection.request("GET", "/health", headers=headers)
            reply = connection.getresponse()
            body = reply.read().decode(errors="replace")
    except ConnectionRefusedError:
        return None if may_be_closed else f"Nothing listens on port {port}."
    except (OSError, HTTPException) as error:
        return f"Port {port} does not answer: {error}"
    except ValueError:  # Its own message would show the token.
        return "RECURRA_TOKEN has a line break."
    return None if reply.status == 200 else f"Port {port} answers {reply.status}: {body}"


def command_of(pid: int) -> str | None:
    """The word after `recurra`, which Python or an init program may precede."""
    words = os.fsdecode(Path(f"/proc/{pid}/cmdline").read_bytes()).split("\0")
    return next((after for word, after in pairwise(words) if Path(word).name == "recurra"), None)


def first_fault(
    models_port: int = MODELS_PORT, jobs_port: int = JOBS_PORT, main_pid: int = 1
) -> str | None:
    if command_of(main_pid) in COMMANDS_WITHOUT_HTTP:
        return None
    # `serve` has no job API, while `up` keeps that port open even as the API restarts.
    return fault(models_port) or fault(jobs_port, may_be_closed=True)


if __name__ == "__main__":
    sys.exit(first_fault())
