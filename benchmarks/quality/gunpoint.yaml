# Every step is read. This was the best of four settings in two folds of the training file.
data: {}
model: {stride: 1, units: 32}
