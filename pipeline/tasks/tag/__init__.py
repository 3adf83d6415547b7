"""A tag for each token of a text, or for each step of a recording."""
