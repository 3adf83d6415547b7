"""What an export and its readers must call alike. It imports nothing, for the clients' sake."""

DEFAULT_SIGNATURE = "serving_default"
STEP_SIGNATURE = "step"
# The parts of the signature that fills the braces. The prefix keeps them out of lists.
STAGE_SIGNATURES = ("__encode_{}", "__core_{}", "__finish_{}")
