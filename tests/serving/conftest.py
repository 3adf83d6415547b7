import asyncio
import queue
import socket
import threading
import time

import grpc
import httpx
import pytest
import tensorflow as tf
import uvicorn

from recurra.serving.engine import Engine
from recurra.serving.export import Endpoint, Stages, write_export
from recurra.serving.guard import Guard
from recurra.serving.repository import Repository, write_manifest
from recurra.serving.rest import Application
from recurra.serving.server import serve

NUMBERS = {
    "values": tf.TensorSpec([None, None, 2], tf.float32),
    "length": tf.TensorSpec([None], tf.int32),
}


def inside(raw):
    return tf.sequence_mask(raw["length"], tf.shape(raw["values"])[1])


@pytest.fixture
def repository(tmp_path):
    return Repository(tmp_path / "models")


@pytest.fixture
def summing():
    """An endpoint whose answers can be worked out by hand: `scale` times the sum of each row."""

    def make(scale=1.0):
        def total(raw):
            sums = tf.reduce_sum(tf.where(inside(raw)[..., None], raw["values"], 0.0), axis=[1, 2])
            return {"total": scale * sums, "steps": raw["length"]}

        return Endpoint(NUMBERS, total)

    return make


@pytest.fixture
def running_sums():
    """A causal model's endpoints: `scale` times the sum so far, at each step. It refuses 13."""

    def make(scale=1.0):
        def encode(raw):
            check = tf.Assert(tf.reduce_all(raw["values"] != 13), ["13 is unlucky"])
            with tf.control_dependencies([check]):
                steps = tf.reduce_sum(raw["values"], axis=2)
            return {"steps": steps, "mask": inside(raw), "length": raw["length"]}

        def core(given, before=0.0):
            sums = before + scale * tf.cumsum(tf.where(given["mask"], given["steps"], 0.0), axis=1)
            return {"sums": tf.where(given["mask"], sums, 0.0), "length": given["length"] + 0}

        def step(raw):
            given, state = encode(raw), raw["state"]
            added = tf.reduce_sum(tf.where(given["mask"], given["steps"], 0.0), 1, keepdims=True)
            return core(given, state) | {"state": state + scale * added}

        return {
            "serving_default": Endpoint(NUMBERS, Stages(encode, core)),
            "step": Endpoint(NUMBERS | {"state": tf.TensorSpec([None, None], tf.float32)}, step),
        }

    return make


@pytest.fixture
def publish(repository):
    def publish_version(name, version, endpoints, is_held=False, **manifest):
        if isinstance(endpoints, Endpoint):
            endpoints = {"serving_default": endpoints}
        with repository.staging("test") as export:
            write_export(export, endpoints, [])
            write_manifest(export, {"task": "test"} | manifest)
            return repository.publish(export, name, version, is_held)

    return publish_version


@pytest.fixture(scope="session")
def save_foreign():
    """Writes a SavedModel without our code, from each signature's function and its specs."""

    def save(path, **signatures):
        module = tf.Module()
        module.functions = {
            name: tf.function(function, autograph=False).get_concrete_function(**specs)
            for name, (function, specs) in signatures.items()
        }
        tf.saved_model.save(module, str(path), dict(module.functions))
        return path

    return save


class Served:
    """The model server, in a thread, with clients of its two ports."""

    def __init__(self, repository, token=None, threads=None):
        self.engine = Engine(repository, threads)
        listener, ready = socket.create_server(("127.0.0.1", 0), backlog=1024), queue.SimpleQueue()
        self._server = _uvicorn(Guard(Application(self.engine), token))
        serving = serve(self.engine, self._server, listener, "127.0.0.1:0", token, ready.put)
        self._thread = threading.Thread(target=asyncio.run, args=(serving,))
        self._thread.start()
        self.http = _client(listener)
        self.url = str(self.http.base_url)
        address = f"127.0.0.1:{ready.get(timeout=60)}"
        self.channel = grpc.insecure_channel(address, [("grpc.enable_http_proxy", 0)])

    def until(self, condition):
        deadline = time.monotonic() + 60
        while not condition():
            assert time.monotonic() < deadline, "It never came to pass."
            time.sleep(0.02)

    def close(self):
        self.http.close()
        self.channel.close()
        self._server.should_exit = True
        self._thread.join()


def _uvicorn(app):
    return uvicorn.Server(uvicorn.Config(app, lifespan="off", log_level="critical"))


def _client(listener):
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    return httpx.Client(base_url=url, trust_env=False, timeout=60)


@pytest.fixture
def start_server(repository):
    started = []

    def start(**options):
        started.append(Served(repository, **options))
        return started[-1]

    yield start
    for served in started:
        served.close()


@pytest.fixture(scope="session")
def foreign(tmp_path_factory, save_foreign):
    """A server of models that are not ours."""
    root = tmp_path_factory.mktemp("foreign")

    def spec(dtype, *shape):
        return tf.TensorSpec(shape, dtype)

    def parsed(inputs):
        features = {"x": tf.io.FixedLenFeature([], tf.float32)}
        features["shift"] = tf.io.FixedLenFeature([], tf.int64, 0)
        given = tf.io.parse_example(inputs, features)
        return given["x"] + tf.cast(given["shift"], tf.float32)

    def classify(inputs):
        x = parsed(inputs)
        classes = tf.tile([["up", "down"]], [tf.size(x), 1])
        return {"classes": classes, "scores": tf.stack([x, -x], axis=1)}

    def two(a, b):
        return {"sum": a + tf.cast(b, tf.float32), "b": b}

    examples = {"inputs": spec(tf.string, None)}
    for version in (1, 7):
        save_foreign(
            root / "half" / f"00{version}",
            serving_default=(
                lambda x, v=version: {"y": x / 2 + v},
                {"x": spec(tf.float32, None, 1)},
            ),
            two=(two, {"a": spec(tf.float32, None), "b": spec(tf.int32, None)}),
            total=(lambda x: {"y": tf.reduce_sum(x)}, {"x": spec(tf.float32, None)}),
            lengths=(lambda x: {"y": tf.cumsum(x, axis=1)}, {"x": spec(tf.int32, None, None)}),
            raw=(lambda x: {"y_bytes": x, "y": x}, {"x": spec(tf.string, None)}),
            classify=(classify, examples),
            regress=(lambda inputs: {"outputs": 2 * parsed(inputs)[:, None]}, examples),
        )
    types = ["float16", "float32", "float64", "int8", "int32", "int64", "uint64", "bool", "string"]
    save_foreign(
        root / "an echo" / "1",
        **{name: (lambda x: {"y": x}, {"x": tf.TensorSpec(None, name)}) for name in types},
    )
    repository = Repository(root)
    repository.promote("half", 1, "old")
    served = Served(repository)
    yield served
    served.close()


@pytest.fixture
def listen():
    """Serves an ASGI application on a free port, and returns a client of it."""
    started = []

    def start(app):
        listener, server = socket.create_server(("127.0.0.1", 0)), _uvicorn(app)
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        started.append((server, thread, _client(listener)))
        return started[-1][-1]

    yield start
    for server, thread, client in started:
        client.close()
        server.should_exit = True
        thread.join()
