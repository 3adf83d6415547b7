"""Runs a cell's step over time, on TensorFlow.

`inference` is a plain loop that TF Serving can run. `training` is the fast one, compiled by XLA.
`cudnn` stands in for that on a GPU, for the two cells that it has.
"""
