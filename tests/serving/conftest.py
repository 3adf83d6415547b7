import socket
import threading

import httpx
import pytest
import tensorflow as tf
import uvicorn

from recurra.serving.export import Endpoint, write_export
from recurra.serving.repository import Repository


@pytest.fixture
def repository(tmp_path):
    return Repository(tmp_path / "models")


@pytest.fixture
def summing():
    """An endpoint whose answers can be worked out by hand: `scale` times the sum of each row."""

    def make(scale=1.0):
        def total(raw):
            inside = tf.sequence_mask(raw["length"], tf.shape(raw["values"])[1])[..., None]
            sums = tf.reduce_sum(tf.where(inside, raw["values"], 0.0), axis=[1, 2])
            return {"total": scale * sums, "steps": raw["length"]}

        inputs = {
            "values": tf.TensorSpec([None, None, 2], tf.float32),
            "length": tf.TensorSpec([None], tf.int32),
        }
        return Endpoint(inputs, total)

    return make


@pytest.fixture
def publish(repository):
    def publish_version(name, version, endpoint, is_held=False):
        with repository.staging("test") as export:
            write_export(export, {"serving_default": endpoint}, [])
            return repository.publish(export, name, version, is_held)

    return publish_version


@pytest.fixture
def listen():
    """Serves an ASGI application on a free port, and returns a client of it."""
    started = []

    def start(app):
        listener = socket.create_server(("127.0.0.1", 0))
        server = uvicorn.Server(uvicorn.Config(app, lifespan="off", log_level="critical"))
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        started.append((server, thread, httpx.Client(base_url=url, trust_env=False, timeout=60)))
        return started[-1][-1]

    yield start
    for server, thread, client in started:
        client.close()
        server.should_exit = True
        thread.join()
