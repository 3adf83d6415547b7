"""Where state lives."""

import os
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from recurra.storage import read_record, write_record


@dataclass(frozen=True)
class Home:
    root: Path

    @classmethod
    def current(cls) -> "Home":
        """Refuses a home of a newer format, before anything in it is read or changed."""
        home = cls(Path(os.environ.get("RECURRA_HOME") or "~/.recurra").expanduser().absolute())
        read_record(home._format)
        return home

    def create(self) -> None:
        from filelock import FileLock  # Slow to import, for the commands that only read.

        self.root.mkdir(parents=True, exist_ok=True)
        with FileLock(self.lock("format")):
            if not self._format.exists():
                write_record(self._format, {})

    def lock(self, name: str) -> Path:
        return self.root / f".{name}.lock"

    @property
    def models(self) -> Path:
        return self.root / "models"

    @property
    def lineage(self) -> Path:
        return self.root / "lineage"

    @property
    def jobs(self) -> Path:
        return self.root / "jobs"

    @property
    def uploads(self) -> Path:
        return self.root / "uploads"

    @property
    def cache(self) -> Path:
        return self.root / "cache"

    @property
    def reports(self) -> Path:
        return self.root / "reports"

    @property
    def queue_address(self) -> Path:
        """Says which database the service last kept its jobs in."""
        return self.root / "queue.json"

    @property
    def logs(self) -> Path:
        return self.root / "logs"

    @property
    def mlflow(self) -> Path:
        return self.root / "mlflow"

    @property
    def tracking_uri(self) -> str:
        return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{self.own_store}"

    @property
    def own_store(self) -> Path:
        return self.mlflow / "mlflow.sqlite"

    @property
    def needs_a_store(self) -> bool:
        return not os.environ.get("MLFLOW_TRACKING_URI") and not self.own_store.exists()

    @property
    def tracking_server(self) -> str | None:
        """The address of MLflow if it runs elsewhere, without any password."""
        address = urlsplit(self.tracking_uri)
        if address.scheme not in ("http", "https"):
            return None
        return address._replace(netloc=address.netloc.rpartition("@")[2]).geturl().rstrip("/")

    @property
    def _format(self) -> Path:
        return self.root / "format.json"
