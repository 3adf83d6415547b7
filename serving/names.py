"""What an export and its readers must call alike. It imports nothing, for the clients' sake."""

CONFIG = "models.config"
EXTRAS = "assets.extra"
DEFAULT_SIGNATURE = "serving_default"
STEP_SIGNATURE = "step"
SAMPLES_SIGNATURE = "samples"
# The parts of the signature that fills the braces. The prefix keeps them out of lists.
STAGE_SIGNATURES = ("__encode_{}", "__core_{}", "__finish_{}")

# The options of a signature that has all of a group, with the values that it gets unless told.
SAMPLING: dict[str, float] = {
    "temperature": 0.8,
    "top_k": 0,
    "top_p": 1.0,
    "seed": 0,
    "max_tokens": 200,
}
PLAYING: dict[str, float] = {"temperature": 1.0, "seed": 0, "max_steps": 128}
SEARCHING: dict[str, float] = {"beam_size": 4, "length_penalty": 1.0}


def why_no_stream(model_name: str, reason: str | None) -> str:
    general = "Only Recurra's models that are not bidirectional have the signature for it, step."
    return f"{model_name} cannot be streamed. {reason or general}"
