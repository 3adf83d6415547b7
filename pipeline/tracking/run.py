"""One MLflow run. A job that is resumed finds it by its tags, and logs nothing twice."""

import json
import platform
import re
import shutil
import threading
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from importlib.metadata import version as installed_version
from pathlib import Path
from typing import Any

from mlflow.entities import Dataset, DatasetInput, InputTag, Metric, Param, RunTag

from recurra.data.splits import Splits
from recurra.data.urls import shown
from recurra.pipeline.job import Job
from recurra.pipeline.tracking.outbox import Outbox
from recurra.pipeline.tracking.store import Store

_LIBRARIES = ("recurra", "tensorflow", "keras", "tensorflow-data-validation", "mlflow", "numpy")
_SECONDS_BETWEEN_WRITES = 2
_MAX_VALUE_LENGTH = 5000
_MAX_NAME_LENGTH = 200
_DESCRIPTION = "mlflow.note.content"


class Run:
    """`info` is known only once the outbox has opened the run."""

    info: Any

    def __init__(
        self,
        store: Store,
        outbox: Outbox,
        scratch: Path,
        experiment: str,
        title: str,
        identity: Mapping[str, str],
        parent: "Run | None" = None,
    ) -> None:
        self._store, self._outbox, self._scratch = store, outbox, scratch
        self._experiment, self._identity = experiment, identity
        self._parameters: dict[str, str] = {}
        self._earlier_points: set[tuple[str, int, float]] = set()
        self._pending: list[Metric] = []
        self._pending_lock = threading.Lock()
        self._written_at = 0.0
        self._warning = ""
        outbox.put(lambda: self._open(title[:_MAX_NAME_LENGTH], parent))

    def child(self, number: int, title: str) -> "Run":
        identity = {**self._identity, "part": f"trial {number}"}
        setting = (self._store, self._outbox, self._scratch, self._experiment)
        return Run(*setting, title, identity, parent=self)

    def end(self, status: str) -> None:
        self.flush()
        self._send(lambda client, run_id: client.set_terminated(run_id, status))

    def log_data(self, job: Job, splits: Splits, digest: Mapping[str, Any]) -> None:
        inputs = [
            _dataset(job, split, len(rows), digest) for split, rows in splits.by_name().items()
        ]
        self._send(lambda client, run_id: client.log_inputs(run_id, inputs))
        if digest["files"]:
            self.log_parameters({"data.sha256": digest["sha256"]})
            self._send(lambda client, run_id: client.log_dict(run_id, digest, "data/digest.json"))

    def log_job(self, job: Job) -> None:
        keys = job.model_dump(mode="json")
        parameters = {"task": job.task, "version.python": platform.python_version()}
        parameters |= {f"version.{name}": installed_version(name) for name in _LIBRARIES}
        for section in ("data", "model", "training", "promotion"):
            parameters |= {f"{section}.{key}": value for key, value in keys[section].items()}
        self.log_parameters({k: v for k, v in parameters.items() if v not in (None, [], {})})
        self._send(lambda client, run_id: client.log_dict(run_id, keys, "job.yaml"))

    def log_parameters(self, parameters: Mapping[str, Any]) -> None:
        """MLflow never changes a parameter, so a value that a resume has changed becomes a tag."""
        texts = {key: str(value)[:_MAX_VALUE_LENGTH] for key, value in parameters.items()}

        def send(client: Any, run_id: str) -> None:
            logged = self._parameters
            new = [Param(key, text) for key, text in texts.items() if key not in logged]
            changed = {key: text for key, text in texts.items() if logged.get(key, text) != text}
            tags = [RunTag(f"resumed_with.{key}", text) for key, text in changed.items()]
            client.log_batch(run_id, params=new, tags=tags)

        self._send(send)

    def log_tag(self, key: str, value: str) -> None:
        self._send(lambda client, run_id: client.set_tag(run_id, key, value[:_MAX_VALUE_LENGTH]))

    def log_warning(self, key: str, text: str) -> None:
        """As a tag to search by, and as the description, which leads the run's page."""
        self._warning = f"**{key.replace('_', ' ').upper()}.** {text}\n\n"
        self.log_tag(key, text)
        self.log_tag(_DESCRIPTION, self._warning)

    def log_epoch(self, epoch: int, metrics: Mapping[str, float]) -> None:
        self._outbox.check()
        self.log_points(epoch, metrics)

    def log_points(self, step: int, metrics: Mapping[str, float]) -> None:
        """In batches, as a write can take longer than an epoch of a small data set."""
        now = time.time()
        with self._pending_lock:
            self._pending += [Metric(k, v, int(1000 * now), step) for k, v in metrics.items()]
        if now - self._written_at > _SECONDS_BETWEEN_WRITES:
            self.flush()

    def log_curves(self, curves: Mapping[str, Mapping[int, float]]) -> None:
        """Each point's place, such as a length, stands in for the epoch."""
        for name, points in curves.items():
            for place, value in points.items():
                self.log_points(place, {name: value})

    def log_outcome(self, best_epoch: int, stopped_by: str, metrics: Mapping[str, float]) -> None:
        # Named apart from the curves, for which MLflow's tables show the last epoch.
        named = {re.sub("^validation_", "best_validation_", k): v for k, v in metrics.items()}
        defined = {name: value for name, value in named.items() if value is not None}
        self.log_points(0, defined | {"best_epoch": best_epoch})
        if undefined := [name for name in named if name not in defined]:
            self.log_tag("undefined_metrics", ", ".join(undefined))
        self.flush()
        self.log_tag("stopped_by", stopped_by)

    def log_comparison_now(self, comparison: Mapping[str, Any], description: str) -> None:
        """Not through the outbox: the run must show it before the version exists."""
        now, metric = int(1000 * time.time()), comparison["metric"]
        metrics = [
            Metric(f"versus_live/{score['rows']}_{metric}_{model}", score[model], now, 0)
            for score in comparison["scores"]
            for model in ("new", "live")
        ]
        tags = [RunTag(_DESCRIPTION, self._warning + description)]
        self._store.client.log_batch(self.info.run_id, metrics=metrics, tags=tags)

    def flush(self) -> None:
        with self._pending_lock:
            pending, self._pending = self._pending, []
            self._written_at = time.time()

        def send(client: Any, run_id: str) -> None:
            new = [m for m in pending if (m.key, m.step, m.value) not in self._earlier_points]
            client.log_batch(run_id, metrics=new)

        if pending:
            self._send(send)

    @contextmanager
    def artifacts(self, name: str) -> Iterator[Path]:
        """A folder whose files go to the run after the block ends."""
        folder = self._scratch / "artifacts" / name
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        yield folder
        self.upload(folder, name)

    def upload(self, folder: Path, name: str) -> None:
        self._send(lambda client, run_id: client.log_artifacts(run_id, str(folder), name))

    def _send(self, call: Callable[[Any, str], object]) -> None:
        self._outbox.put(lambda: call(self._store.client, self.info.run_id))

    def _open(self, title: str, parent: "Run | None") -> None:
        client, experiment_id = self._store.client, self._store.experiment(self._experiment)
        if not (found := self._store.runs(self._experiment, self._identity)):
            tags = {"mlflow.source.name": "recurra", **self._identity}
            tags |= {"mlflow.parentRunId": parent.info.run_id} if parent else {}
            self.info = client.create_run(experiment_id, tags=tags, run_name=title).info
            return
        self.info, logged = found[0].info, found[0].data
        self._parameters = logged.params
        self._earlier_points = {
            (key, point.step, point.value)
            for key in logged.metrics
            for point in client.get_metric_history(self.info.run_id, key)
        }
        if "error" in logged.tags:
            client.delete_tag(self.info.run_id, "error")
        client.update_run(self.info.run_id, status="RUNNING")


def _dataset(job: Job, split: str, rows: int, digest: Mapping[str, Any]) -> DatasetInput:
    origin = split if split in digest["splits"] else "train"  # Else held out, or generated.
    paths = job.data.files().get(origin)
    source = {"uri": shown(paths[0])} if paths else {"tags": {"mlflow.source.name": "recurra"}}
    name = paths[0].name if paths else job.name
    dataset = Dataset(
        name=name if origin == split else f"{name} ({split})",
        digest=digest["splits"].get(origin, digest["sha256"])[:8],
        source_type="local" if paths else "code",
        source=json.dumps(source),
        profile=json.dumps({"num_rows": rows}),
    )
    return DatasetInput(dataset, [InputTag("mlflow.data.context", split)])
