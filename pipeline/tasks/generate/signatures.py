"""The four signatures of a model that goes on with its input, be that text or music."""

from collections.abc import Mapping

from recurra.data.features import Feature
from recurra.pipeline.training.network import encoding_of
from recurra.serving.export import Endpoint, Function, Named, Stages, option_specs
from recurra.serving.names import DEFAULT_SIGNATURE, STEP_SIGNATURE
from recurra.serving.state import StateVector


def sampling_endpoints(
    feature: Feature, options: Mapping[str, float], go_on: Function, likelihood: Function
) -> dict[str, Endpoint]:
    """Both functions take `steps` and `mask`, and `go_on` also any options and `state`."""
    encode, inputs = encoding_of(feature), feature.signature
    chosen = inputs | option_specs(options)

    def with_options(raw: Named) -> Named:
        return go_on({k: raw[k] for k in [*options, "state"] if k in raw} | encode(raw))

    return {
        DEFAULT_SIGNATURE: Endpoint(inputs, Stages(encode, None, go_on), has_close_calls=True),
        "sample": Endpoint(chosen, with_options, has_close_calls=True),
        STEP_SIGNATURE: Endpoint(chosen | {"state": StateVector.spec}, with_options, True),
        "score": Endpoint(inputs, lambda raw: likelihood(encode(raw))),
    }
