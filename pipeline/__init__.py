"""From a job file to a registered model: the stages, tracking, the service and the commands."""

import os
import warnings

# Libraries read these when first imported, and child processes inherit them.
for _name, _value in {
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_DISABLE_AGENT_HINT": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",  # Or else the UI's server fetches a catalogue from GitHub.
    "NO_GCE_CHECK": "true",  # No look-up of cloud metadata by TensorFlow or Google's clients.
    "AWS_EC2_METADATA_DISABLED": "true",  # Nor by boto3, when it finds no credentials.
    "TPU_SKIP_MDS_QUERY": "true",
    "TF_FORCE_GPU_ALLOW_GROWTH": "true",  # Or any command would take all of a GPU's memory.
    "TF_CPP_MIN_LOG_LEVEL": "3",  # Lower, it logs errors about CUDA on machines that have none.
}.items():
    os.environ.setdefault(_name, _value)

# TensorFlow imports this client, whose advice to leave Python 3.11 TFDV rules out.
warnings.filterwarnings("ignore", category=FutureWarning, module="google.api_core")
