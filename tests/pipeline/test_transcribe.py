"""CTC against TensorFlow's own, and the transcriber's checks and decoders."""

import itertools

import jiwer
import numpy as np
import pytest
import tensorflow as tf
from language import exported, planned, write_records

from recurra.errors import InputError
from recurra.pipeline.tasks.transcribe.ctc import best_path, ctc_loss, edit_distance

IDS = np.array([[1, 1, 2, 0], [3, 2, 3, 3], [0, 0, 0, 0], [2, 0, 0, 0], [1, 1, 1, 0]], np.int32)
STEPS = np.array([4, 9, 5, 1, 4])  # The first has just enough, and the last one too few.


def test_the_loss_and_its_gradient_are_tensorflows():
    logits = tf.constant(3 * np.random.default_rng(0).normal(size=(5, 9, 4)), tf.float32)

    def with_gradient(loss):
        with tf.GradientTape() as tape:
            tape.watch(logits)
            losses = loss()
        return losses, tape.gradient(losses, logits)

    ours = tf.function(with_gradient, jit_compile=True, autograph=False)(
        lambda: ctc_loss(logits, tf.sequence_mask(STEPS), tf.constant(IDS))
    )
    sizes = np.count_nonzero(IDS[:4], axis=1)
    theirs = with_gradient(lambda: tf.nn.ctc_loss(IDS[:4], logits[:4], sizes, STEPS[:4], False))
    np.testing.assert_allclose(ours[0], [*theirs[0], 0], 1e-5)
    np.testing.assert_allclose(ours[1], theirs[1], atol=1e-5)


def test_the_curves_error_counts_jiwers_edits():
    rng = np.random.default_rng(0)
    likeliest, lengths = rng.integers(4, size=(60, 15)), rng.integers(16, size=60)
    ids = rng.integers(1, 4, size=(60, 7)) * (np.arange(7) < rng.integers(1, 8, size=(60, 1)))
    path = best_path(tf.one_hot(likeliest, 4), tf.sequence_mask(lengths, 15))
    expected = []
    for steps, length, truth in zip(likeliest, lengths, ids, strict=True):
        said = [key for key, _ in itertools.groupby(steps[:length])]
        edits = jiwer.process_characters(*("".join(str(i) for i in s if i) for s in (truth, said)))
        expected.append(edits.substitutions + edits.insertions + edits.deletions)
    assert edit_distance(path, tf.constant(ids, tf.int32)).numpy().tolist() == expected


def pen_data(tmp_path, rows):
    rng = np.random.default_rng(0)
    records = ({"pen": rng.normal(size=(steps, 2)).tolist(), "text": t} for t, steps in rows)
    train = write_records(tmp_path / "train.jsonl", records)
    return {"train": train, "input": "pen", "target": "text", "target_tokens": "char"}


def test_a_transcript_without_room_for_its_blanks_is_named(tmp_path):
    data = pen_data(tmp_path, [("abab", 8), ("abba", 8), ("abba", 9), *[("ab", 20)] * 9])
    (finding,) = planned("transcribe", data, model={"stride": 2})[2].findings()
    assert "train.jsonl, line 2: the transcript needs 5 steps" in finding
    assert "gives 4 at a stride of 2" in finding
    assert planned("transcribe", data)[2].findings() == []
    with pytest.raises(InputError, match=r"lower model\.stride"):
        planned("transcribe", data, model={"stride": 25})[2].findings()


def test_beams_find_the_likeliest_text_and_greedy_the_likeliest_path(tmp_path):
    data = pen_data(tmp_path, [("ab", 4)] * 9)
    servable, model, trainer, _ = exported(tmp_path / "export", "transcribe", data, 0.3, stride=1)
    rows, differ = list(np.random.default_rng(1).normal(size=(30, 3, 2)).astype("float32")), 0
    answers = zip(rows, servable.predict(rows), servable.predict(rows, "beam"), strict=True)
    for row, greedy, beam in answers:
        steps, mask = trainer.feature.encode({"values": row[None], "length": tf.constant([3])})
        logits = model.encoder({"steps": steps, "mask": mask})[0][0].numpy()
        odds, texts = tf.nn.softmax(logits[:, [0, 2, 3]]).numpy(), {}
        for path in itertools.product(range(3), repeat=3):
            text = "".join(["", "a", "b"][key] for key, _ in itertools.groupby(path))
            texts.setdefault(text, []).append(odds[range(3), path].prod())
        assert greedy["text"] == max(texts, key=lambda text: max(texts[text]))
        assert beam["text"] == max(texts, key=lambda text: sum(texts[text]))
        assert beam["log_probability"] == pytest.approx(np.log(sum(texts[beam["text"]])), abs=1e-4)
        differ += greedy["text"] != beam["text"]
    assert differ
    assert [servable.predict([[]], name)[0]["text"] for name in ("serving_default", "beam")] == [
        "",
        "",
    ]
