"""One message with the cause and the remedy, and nothing written."""

import pytest

JOB = "name: toy\ntask: classify\ndata: {train: a.csv, input: text, target: label}\n"
TABLE = "text,label\n" + "one two three,a\nfour five six,b\n" * 5


@pytest.mark.parametrize(
    ("job", "table", "message"),
    [
        (None, TABLE, "No such file or directory. Check the path."),
        (JOB, None, "a.csv. Check the path."),
        (JOB, "", "a.csv is empty: it holds no records. Add some"),
        (JOB, TABLE.replace("label", "labels"), "no column 'label'. Did you mean 'labels'?"),
        (JOB + "training: {epoch: 3}", TABLE, "'training.epoch'. Did you mean 'training.epochs'?"),
        (JOB, TABLE.replace(",b", ",a"), "single class: every training record has 'a'"),
    ],
    ids=["no job", "no data", "empty", "no column", "misspelt key", "single class"],
)
def test_train_refuses(recurra, write, tmp_path, home, job, table, message):
    for name, content in [("job.yaml", job), ("a.csv", table)]:
        if content is not None:
            write(name, content)

    done = recurra("train", tmp_path / "job.yaml", "--json")

    *progress, error = done.stderr.splitlines()
    assert (done.returncode, done.stdout) == (2, "")
    assert message in error
    assert progress in ([], ["Reading the data"])
    assert not home.exists()


@pytest.mark.parametrize("command", ["train", "submit"])
def test_a_mistake_in_the_job_waits_for_no_heavy_library(recurra, write, command):
    job = write("job.yaml", JOB + "modle: {}")
    log = recurra(command, job, environment={"PYTHONPROFILEIMPORTTIME": "1"}).stderr
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "yaml" in imported
    assert not imported & {"tensorflow", "mlflow", "numpy", "httpx", "rich"}


def test_a_loss_that_blows_up_fails_the_job_and_publishes_nothing(recurra, topics_job, home):
    done = recurra("train", topics_job, "--set", "training.learning_rate=1e30")
    assert done.returncode == 2
    assert "Lower training.learning_rate" in done.stderr
    assert not list(home.glob("models/*"))


def test_predict_names_a_missing_model(recurra):
    done = recurra("predict", "absent", "a.csv")
    assert done.returncode == 2
    assert done.stderr.startswith("Error: There is no model 'absent'")
