"""`translate` to a sound: spectrogram frames with a stop signal, and Griffin-Lim."""
