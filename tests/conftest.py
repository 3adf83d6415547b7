import gc
import os
from pathlib import Path

import pytest
from hypothesis import settings

import recurra.pipeline  # noqa: F401  Turns off telemetry and cloud look-ups.

settings.register_profile("quick", derandomize=True, max_examples=40, deadline=None, database=None)
settings.load_profile("quick")

for name in ("RECURRA_TOKEN", "RECURRA_URL", "MLFLOW_TRACKING_URI", "TF_CONFIG"):
    os.environ.pop(name, None)

# What `make quick` runs: no whole job, and little to compile.
QUICK = {"job_file", "readers", "splits", "text", "timelines", "features", "validation", "layers"}
QUICK |= {"training", "rest", "protocol", "grpc", "guard"}

gc.set_threshold(50_000)  # Or each full collection walks all of TensorFlow's graphs so far.


def pytest_sessionstart():
    """A second CPU device stands in for a second GPU. It must be there before the first op."""
    import tensorflow as tf

    (cpu,) = tf.config.list_physical_devices("CPU")
    tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)


@pytest.hookimpl(tryfirst=True)  # Before -m chooses.
def pytest_collection_modifyitems(items):
    """The files that run whole jobs go first, so that no worker is left alone with a long one."""
    for item in items:
        if item.path.stem.removeprefix("test_") in QUICK:
            item.add_marker("quick")
    items.sort(key=lambda item: item.path.parent.name != "pipeline")


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """No test touches the real ~/.recurra."""
    monkeypatch.setenv("RECURRA_HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def write(tmp_path):
    def write_file(name, content):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return write_file


@pytest.fixture
def shared_data():
    def find(name):
        folder = Path(__file__).resolve().parents[2] / "shared" / "data" / name
        if not folder.is_dir():
            pytest.skip(f"The {name} data set is not in ../shared/data.")
        return folder

    return find
