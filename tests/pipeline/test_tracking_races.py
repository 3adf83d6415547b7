import pytest
import sqlalchemy as sa
from mlflow.entities import Dataset, DatasetInput

from recurra.pipeline.home import Home
from recurra.pipeline.tracking.outbox import Outbox
from recurra.pipeline.tracking.store import Store


@pytest.fixture
def before_insert():
    """Runs another job's call just before the next row is added to a table."""
    rivals = {}

    def intervene(_connection, _cursor, statement, *_):
        if statement.startswith("INSERT INTO") and (rival := rivals.pop(statement.split()[2], 0)):
            rival()

    sa.event.listen(sa.Engine, "before_cursor_execute", intervene)
    yield rivals
    sa.event.remove(sa.Engine, "before_cursor_execute", intervene)
    assert not rivals


def test_a_row_that_another_job_adds_at_the_same_moment_is_shared(before_insert, home):
    store = Store(Home.current())
    client, outbox = store.client, Outbox(store, print)

    before_insert["experiments"] = lambda: client.create_experiment("a", str(home / "elsewhere"))
    outbox.put(lambda: store.experiment("a"))
    outbox.wait(0)
    outbox.check()

    mine, other = (client.create_run(store.experiment("a")).info.run_id for _ in range(2))
    inputs = [DatasetInput(Dataset("train.csv", "1234", "local", "{}"))]
    before_insert["datasets"] = lambda: client.log_inputs(other, inputs)
    outbox.put(lambda: client.log_inputs(mine, inputs))
    outbox.wait(0)
    outbox.check()
    for run_id in (mine, other):
        (logged,) = client.get_run(run_id).inputs.dataset_inputs
        assert logged.dataset.name == "train.csv"
