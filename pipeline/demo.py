"""The whole path once, as a user would take it."""

import json
import shlex
import tempfile
from pathlib import Path

import httpx

from recurra.errors import RecurraError
from recurra.pipeline import terminal
from recurra.pipeline.client import Client
from recurra.pipeline.progress_display import showing_progress
from recurra.pipeline.service.supervisor import Service
from recurra.pipeline.tasks import task_module
from recurra.serving.secret import current_token

_TASK = "classify"


def run_demo(service: Service) -> None:
    terminal.note("Starting the service, and a job on scikit-learn's handwritten digits.")
    client = Client(service.urls["jobs"])
    with tempfile.TemporaryDirectory() as folder:
        keys, instance, truth = task_module(_TASK, "sample").write(Path(folder))
        service.wait_until_ready("jobs", "worker")
        job = client.submit(keys)
    with showing_progress() as on_progress:
        job = client.wait(job["id"], on_progress)
    if job["state"] != "succeeded":
        raise RecurraError(f"The demo's job failed. {job['error']}")
    service.wait_until_ready("mlflow", "models")

    url = f"{service.urls['models']}/v1/models/{job['name']}:predict"
    body = json.dumps({"instances": [instance]}, separators=(",", ":"))
    token = current_token()
    reply = httpx.post(
        url, content=body, auth=("", token) if token else None, timeout=60, trust_env=False
    )
    answer = task_module(_TASK, "display").summarise(
        reply.raise_for_status().json()["predictions"][0]
    )

    print()
    terminal.print_result(job["result"], job["mlflow_url"])
    print(
        f"\nAsked over REST about a {truth} that it has not seen, the model answers "
        f"{answer['label']}, with probability {answer['probability']}. Ask it yourself:\n"
    )
    login = ' -H "Authorization: Bearer $RECURRA_TOKEN"' if token else ""
    print(f"curl {url}{login} -d {shlex.quote(body)}\n")
    terminal.print_addresses(service.urls)
