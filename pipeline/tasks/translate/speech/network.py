"""The speaker's targets and its signature."""

from collections.abc import Mapping, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import tensorflow as tf

from recurra.data.examples import Example
from recurra.data.features import Feature
from recurra.data.features.sound import SoundFeature
from recurra.data.features.spectrogram import FRAMES_A_SECOND
from recurra.data.splits import Splits
from recurra.errors import InputError
from recurra.limits import MAX_SPOKEN_SECONDS
from recurra.pipeline.spreadsheet import write_csv
from recurra.pipeline.tasks.protocol import BaseTask
from recurra.pipeline.tasks.translate.options import Job
from recurra.pipeline.tasks.translate.speech.pictures import spectrograms_picture
from recurra.pipeline.tasks.translate.speech.speaker import BANDS, FRAMES_A_STEP, Speaker
from recurra.pipeline.training.encoding import encode
from recurra.pipeline.training.network import encoding_of
from recurra.serving.export import Endpoint, Named, Stages
from recurra.serving.names import DEFAULT_SIGNATURE
from recurra.serving.servable import Servable

_ROWS_MEASURED = 1000
_SPARE_SHARE = 1.25
_MOST_FRAMES = MAX_SPOKEN_SECONDS * FRAMES_A_SECOND
_ROWS_SHOWN = 5


class Task(BaseTask):
    no_step = "Its decoder reads the whole source before it speaks."
    most_steps = 8192

    def __init__(
        self, job: Job, splits: Splits, feature: Feature, earlier: dict[str, Any] | None
    ) -> None:
        self._job, self._splits, self._feature = job, splits, feature
        self._voice = (
            SoundFeature(earlier)
            if earlier
            else SoundFeature.fit(splits.train, lambda example: example.target, BANDS)
        )
        self.legend, self.state = {"rate": self._voice.spectrogram.rate}, self._voice.state
        self.stride = job.model.stride or 1
        for example in chain(*splits.by_name().values()):
            self._steps_of(example)
        measured = list(splits.train.at_most(_ROWS_MEASURED))
        read = np.array([max(1, len(steps)) for steps in encode(measured, feature)])
        said = np.array(list(map(self._steps_of, measured)))
        self._usual_steps = float(said.mean())
        self._most_for_each_read = _SPARE_SHARE * float(np.max(said / read))

    def _steps_of(self, example: Example) -> int:
        try:
            if (frames := self._voice.steps_in(example.target)) > _MOST_FRAMES:
                raise ValueError(f"it is over the limit of {MAX_SPOKEN_SECONDS} s. Cut it up.")
        except ValueError as error:
            raise InputError(f"{example.place}: {error}") from None
        return -(-frames // FRAMES_A_STEP)

    def targets(self, examples: Sequence[Example]) -> list[np.ndarray]:
        targets = []
        for frames in self._voice.frames([example.target for example in examples]):
            whole = np.pad(frames, [(0, -len(frames) % FRAMES_A_STEP), (0, 0)], "edge")
            steps = np.pad(whole.reshape(-1, FRAMES_A_STEP * BANDS), [(0, 0), (0, 1)])
            steps[-1, -1] = 1
            targets.append(steps)
        return targets

    def build_model(self) -> Speaker:
        return Speaker(self._feature, self._job, self._usual_steps)

    def endpoints(self, model: Speaker) -> dict[str, Endpoint]:
        voice = self._voice

        encoded = encoding_of(self._feature)

        def as_wav(row: tuple[tf.Tensor, tf.Tensor]) -> tf.Tensor:
            samples = voice.spectrogram.to_samples(row[0][: row[1]])
            return tf.audio.encode_wav(samples[:, None], voice.spectrogram.rate)

        def speak(given: Named) -> Named:
            read = tf.reduce_sum(tf.cast(given["mask"], tf.float32), axis=1)
            most = tf.clip_by_value(
                self._most_for_each_read * read, 1, _MOST_FRAMES // FRAMES_A_STEP
            )
            frames, lengths, has_ended = model.speak(model.read(given), tf.cast(most, tf.int32))
            frames = frames * voice.scale + voice.mean
            return {
                "sound_bytes": tf.map_fn(as_wav, (frames, lengths), fn_output_signature=tf.string),
                "spectrogram": frames * tf.sequence_mask(lengths, dtype=tf.float32)[..., None],
                "length": lengths,
                "has_ended": has_ended,
            }

        stages = Stages(encoded, None, speak)
        return {DEFAULT_SIGNATURE: Endpoint(self._feature.signature, stages, has_close_calls=True)}

    def illustrate(
        self, model: Speaker, servable: Servable, predictions: Mapping[str, Any], folder: Path
    ) -> dict[str, dict[int, float]]:
        pairs = zip(self._splits.validation, predictions["validation"], strict=True)
        distinct = {example.fingerprint(): (example, answer) for example, answer in pairs}
        rows, panels = [], []
        for number, (example, answer) in enumerate(list(distinct.values())[:_ROWS_SHOWN], start=1):
            (folder / f"sample_{number}.wav").write_bytes(answer["sound_bytes"])
            source = " | ".join(example.input) if isinstance(example.input, tuple) else ""
            rows.append(
                {"file": f"sample_{number}.wav", "place": str(example.place), "source": source}
            )
            recorded, said = self._voice.frames([example.target, answer["sound_bytes"]])
            panels.append((source, recorded, said))
        write_csv(folder / "samples.csv", rows)
        spectrograms_picture(panels).savefig(folder / "samples.png", dpi=110)
        return {}
