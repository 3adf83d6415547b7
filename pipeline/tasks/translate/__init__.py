"""From a sequence of any kind to a text, by an encoder and a decoder."""
