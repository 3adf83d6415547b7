"""Where state lives."""

import os
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit


@dataclass(frozen=True)
class Home:
    root: Path

    @classmethod
    def current(cls) -> "Home":
        return cls(Path(os.environ.get("RECURRA_HOME") or "~/.recurra").expanduser().absolute())

    @property
    def models(self) -> Path:
        return self.root / "models"

    @property
    def mlflow(self) -> Path:
        return self.root / "mlflow"

    @property
    def tracking_uri(self) -> str:
        return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{self.mlflow / 'mlflow.sqlite'}"

    @property
    def tracking_server(self) -> str | None:
        """The address of MLflow if it runs elsewhere, without any password."""
        address = urlsplit(self.tracking_uri)
        if address.scheme not in ("http", "https"):
            return None
        return address._replace(netloc=address.netloc.rpartition("@")[2]).geturl().rstrip("/")

    @property
    def uploads(self) -> Path:
        return self.root / "uploads"

    @property
    def logs(self) -> Path:
        return self.root / "logs"

    @property
    def queue_url(self) -> str:
        return f"sqlite:///{self.root / 'jobs.sqlite'}"
