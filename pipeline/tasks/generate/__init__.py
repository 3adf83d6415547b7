"""A language model: it continues a text, and says how likely one is."""
