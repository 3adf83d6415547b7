from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
import tensorflow as tf
from hypothesis import given
from hypothesis import strategies as st

from recurra.errors import NotFoundError, RecurraError
from recurra.serving.check import checking_export, unservable_ops
from recurra.serving.export import Endpoint
from recurra.serving.repository import Repository, read_manifest, write_manifest

INSTANCES = [[[1.0, 2.0]], [[3.0, 4.0], [5.0, 6.0]]]


def check(path, endpoint):
    with checking_export(path, {"serving_default": endpoint}, INSTANCES):
        pass


def test_the_check_passes_the_same_model_and_refuses_another(publish, summing):
    path = publish("sum", 1, summing())
    check(path, summing())
    with pytest.raises(RecurraError, match="'total' in serving_default is not the trained"):
        check(path, summing(1.01))


def test_the_check_refuses_an_export_that_does_not_load(publish, summing):
    scale = tf.Variable(1.0)
    path = publish("sum", 1, summing(scale))
    (path / "variables" / "variables.index").write_bytes(b"junk")
    with pytest.raises(RecurraError, match="fails in a fresh process"):
        check(path, summing(scale))


@pytest.mark.parametrize(
    ("function", "op"),
    [
        (tf.function(tf.square, jit_compile=True), "_XlaMustCompile"),
        (lambda x: tf.py_function(tf.square, [x], tf.float32), "EagerPyFunc"),
    ],
)
def test_ops_that_tf_serving_lacks_are_found(publish, function, op):
    endpoint = Endpoint({"x": tf.TensorSpec([None])}, lambda raw: {"y": function(raw["x"])})
    path = publish("bad", 1, endpoint)
    assert unservable_ops(path) == [op]
    with pytest.raises(RecurraError, match=f"TF Serving cannot run: {op}"):
        check(path, endpoint)


def test_an_unpublished_export_leaves_nothing(repository):
    with repository.staging("test") as export:
        export.mkdir()
        assert repository.names() == []
    assert list(repository.root.iterdir()) == []


def test_an_export_that_is_being_discarded_cannot_be_published(repository):
    """As when a cancel strikes while another thread publishes."""
    with ThreadPoolExecutor(1) as pool, repository.staging("test") as export:
        export.mkdir()
        for number in range(2000):
            (export / str(number)).touch()
        discarding = pool.submit(repository.clear_staging, "test")
        with suppress(FileNotFoundError):
            while len(list(export.iterdir())) == 2000:
                pass
        with pytest.raises(FileNotFoundError):
            export.rename(repository.root / "published")
        discarding.result()


def test_versions_count_as_numbers_and_a_wrong_name_gets_the_nearest(repository):
    for version in ("9", "10", "notes"):
        (repository.root / "intents" / version).mkdir(parents=True)
    assert repository.find("intents")[0] == 10
    with pytest.raises(NotFoundError, match="Did you mean 'intents'"):
        repository.find("intent")


def test_a_newer_format_is_refused(tmp_path):
    write_manifest(tmp_path, {"format": 2})
    with pytest.raises(RecurraError, match="newer Recurra"):
        read_manifest(tmp_path)


@given(st.lists(st.integers(1, 5), min_size=1, max_size=6))
def test_the_highest_folder_that_tf_serving_sees_is_the_promoted_version(tmp_path_factory, order):
    repository = Repository(tmp_path_factory.mktemp("models"))
    for version in range(1, 6):
        (repository.root / "a" / str(version)).mkdir(parents=True)
    for version in order:
        repository.promote("a", version)
        folders = [path.name for path in (repository.root / "a").iterdir()]
        assert max(int(name) for name in folders if name.isdigit()) == version
        assert list(repository.versions("a")) == [5, 4, 3, 2, 1]
