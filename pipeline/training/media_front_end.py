"""From a sound's frames, an image's columns or a video's frames to what recurrent layers read."""

import keras
from keras import ops

from recurra.data.features import Feature
from recurra.data.features.image import ImageFeature
from recurra.data.features.sound import SoundFeature
from recurra.data.features.static import without_static
from recurra.data.features.video import VideoFeature
from recurra.models import ColumnConvolutions, FrameConvolutions, LineDistortion, SpectrumMasking
from recurra.models.cell import Tensor
from recurra.pipeline.job import EncoderOptions
from recurra.serving.export import Endpoint
from recurra.serving.names import DEFAULT_SIGNATURE, SAMPLES_SIGNATURE

Seen = SoundFeature | ImageFeature | VideoFeature


def seen_in(feature: Feature) -> Seen | None:
    sequence = without_static(feature)
    return sequence if isinstance(sequence, Seen) else None


def with_samples(endpoints: dict[str, Endpoint], feature: Feature) -> dict[str, Endpoint]:
    """A model of sound also gives its default answer to samples and their rate."""
    if not isinstance(sound := seen_in(feature), SoundFeature):
        return endpoints
    inputs, function, has_close_calls = endpoints[DEFAULT_SIGNATURE]
    static = {name: spec for name, spec in inputs.items() if name not in sound.signature}
    # In a function of its own, so that it is not exported in stages again.
    whole = Endpoint(sound.samples_signature | static, lambda raw: function(raw), has_close_calls)
    return endpoints | {SAMPLES_SIGNATURE: whole}


def media_front_end(
    steps: Tensor, mask: Tensor, feature: Seen, options: EncoderOptions
) -> tuple[Tensor, Tensor]:
    """A step for every `stride`, with any static values after it, and their mask."""
    stride = options.stride or 1
    x, static = ops.cast(steps[:, :, : feature.size], "float32"), steps[:, ::stride, feature.size :]
    if isinstance(feature, VideoFeature):
        x = _of_frames(x[:, ::stride], feature, options)
    else:
        x = _of_columns(x, mask, feature, options)
    x = keras.layers.Dense(options.embedding)(x)
    x = keras.layers.LayerNormalization(epsilon=1e-5)(x)
    return ops.concatenate([x, static], axis=2) if static.shape[2] else x, mask[:, ::stride]


def _of_columns(x: Tensor, mask: Tensor, feature: Seen, options: EncoderOptions) -> Tensor:
    is_image, stride = isinstance(feature, ImageFeature), options.stride or 1
    x = x / 255 if is_image else x
    if options.augment:
        x = (LineDistortion() if is_image else SpectrumMasking())(x, mask=mask)
    if not options.filters:
        return x[:, ::stride]
    return ColumnConvolutions(options.filters, stride)(x, mask=mask)


def _of_frames(x: Tensor, feature: VideoFeature, options: EncoderOptions) -> Tensor:
    if not feature.has_pixels:
        return keras.layers.LayerNormalization(epsilon=1e-9)(x)  # Its scale could be any.
    x = x / 127.5 - 1
    if not options.filters:
        return x
    frames = keras.layers.Reshape((-1, feature.side, feature.side, 3))(x)
    return FrameConvolutions(options.filters)(frames)
