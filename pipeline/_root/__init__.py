"""Recurra turns sequence data into a tracked, served recurrent model."""

import importlib
from typing import TYPE_CHECKING, Any

from recurra.errors import DataWarning, InputError, RecurraError

if TYPE_CHECKING:
    from recurra.pipeline.client import Client
    from recurra.pipeline.launch import train, tune
    from recurra.pipeline.model_client import ModelClient
    from recurra.pipeline.trained_model import load

__all__ = [
    "Client",
    "DataWarning",
    "InputError",
    "ModelClient",
    "RecurraError",
    "load",
    "train",
    "tune",
]

# Imported on first use, so that `recurra.models` and the command line load only what they need.
_MODULE_OF = {
    "Client": "client",
    "ModelClient": "model_client",
    "load": "trained_model",
    "train": "launch",
    "tune": "launch",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF:
        raise AttributeError(f"module 'recurra' has no attribute {name!r}")
    return getattr(importlib.import_module(f"recurra.pipeline.{_MODULE_OF[name]}"), name)
