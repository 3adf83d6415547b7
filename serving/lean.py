"""Imports TensorFlow in half the time, for a process that only runs exports."""

import importlib
import sys

# TensorFlow and Keras import each of these if it is installed, for features of their own.
_OPTIONAL = ("googleapiclient", "matplotlib", "pandas", "scipy", "sklearn")


def import_tensorflow() -> None:
    hidden = [name for name in _OPTIONAL if name not in sys.modules]
    sys.modules.update(dict.fromkeys(hidden))  # type: ignore[arg-type]
    try:
        importlib.import_module("tensorflow")
    finally:
        for name in hidden:
            del sys.modules[name]
