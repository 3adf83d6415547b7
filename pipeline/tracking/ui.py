"""MLflow's own web application, on our store."""

import os
from typing import Any

from recurra.pipeline.home import Home
from recurra.pipeline.tracking.store import Store


def user_interface(home: Home, checks_hosts: bool) -> Any:
    store = Store(home)
    with store.explaining_faults():
        store.client  # noqa: B018  Creates the tables.
    os.environ |= {
        # What `mlflow server` passes to its workers, which it has no public way to wrap.
        "_MLFLOW_SERVER_FILE_STORE": home.tracking_uri,
        "_MLFLOW_SERVER_REGISTRY_STORE": home.tracking_uri,
        "_MLFLOW_SERVER_ARTIFACT_ROOT": str(store.artifacts),
        "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
        "MLFLOW_SERVER_DISABLE_SECURITY_MIDDLEWARE": str(not checks_hosts).lower(),
        "MLFLOW_ENABLE_AI_GATEWAY": "false",
    }
    from mlflow.server.assistant.api import assistant_router

    # It runs shell commands for any client that looks local, and has no switch.
    assistant_router.routes.clear()
    from mlflow.server.fastapi_app import app

    return app
