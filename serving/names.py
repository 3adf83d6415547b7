"""What an export and its readers must call alike. It imports nothing, for the clients' sake."""

CONFIG = "models.config"
EXTRAS = "assets.extra"
DEFAULT_SIGNATURE = "serving_default"
STEP_SIGNATURE = "step"
# The parts of the signature that fills the braces. The prefix keeps them out of lists.
STAGE_SIGNATURES = ("__encode_{}", "__core_{}", "__finish_{}")


def why_no_stream(model_name: str, reason: str | None) -> str:
    general = "Only Recurra's models that are not bidirectional have the signature for it, step."
    return f"{model_name} cannot be streamed. {reason or general}"
