"""The bounds past which input is refused, in files and over HTTP alike."""

MAX_STEPS = 20_000
MAX_CHARACTERS = 20_000  # So that no text has more than MAX_STEPS tokens.
MAX_RECORDING_STEPS = 5_000_000  # Of a recording to tag, which is cut into windows.
MAX_SERIES_STEPS = 200_000_000  # Of all series to forecast, with their absent rows.
MAX_HORIZON = 2000
MAX_WINDOW = 10_000
MAX_SOUND_SECONDS = 200  # So that no sound has more than MAX_STEPS frames.
MAX_SOUND_SAMPLES = 20_000_000  # Of all channels.
SAMPLE_RATES = (4000, 192_000)
MAX_PIXELS = 25_000_000
MAX_FRAMES = 1000
MAX_VIDEO_PIXELS = 2_100_000_000  # Of all frames: MAX_FRAMES of 1920 × 1080.
MAX_MIDI_BYTES = 1 << 20
MAX_SPOKEN_SECONDS = 20
MAX_WRITTEN_TOKENS = 4000
MAX_BEAMS = 10
MAX_RECORD_CHARACTERS = 1 << 25
MAX_JSON_CHARACTERS = 1 << 27  # Of a document, which is parsed whole.
MAX_CLASSES = 100_000
MAX_STATE_SIZE = 1 << 17  # Of one cell. Training keeps a copy for each step of each row.
MAX_JOB_BYTES = 1 << 20
MAX_YAML_BODY_BYTES = 64 << 10  # It is parsed far more slowly than JSON.
MAX_UPLOAD_BYTES = 2 << 30
MAX_UPLOADED_FILES = 200_000  # In one ZIP archive.
MAX_ARRAY_BYTES = 2 << 30  # Unpacked from one NPZ or Excel file.

# Of the model server.
MAX_REQUEST_BYTES = 100 << 20  # As sent, and again once inflated, where it is TF Serving's limit.
MAX_BYTES_UNDER_WAY = 4 * MAX_REQUEST_BYTES
MAX_UPLOAD_SECONDS = 120
MAX_VALUES = 16_000_000
MAX_ROWS = 10_000
MAX_QUEUED_REQUESTS = 256
MAX_GRAPH_SECONDS = 30
MAX_LOADED_VERSIONS = 16
MAX_LOADED_BYTES = 4 << 30
MAX_STREAMS = 10_000
MAX_STREAM_BYTES = 1 << 30  # All streams' states and last answers.
MAX_STREAM_IDLE_SECONDS = 86_400

# A model's name is a folder and a part of URLs.
MODEL_NAME = r"[A-Za-z0-9][A-Za-z0-9_.-]{0,99}"
IDEMPOTENCY_KEY = r"[!-~]{1,200}"

# A tagger's input, in which tokens come as one string with ASCII's unit separator after each.
TEXT_OR_TOKENS = "text_or_tokens"
TOKEN_END = "\x1f"
