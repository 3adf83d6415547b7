# Capitals tell names from other words, so tokens keep their case, and their spelling is read.
name: trec
task: classify
data:
  train: TREC.train
  test: TREC.test
  encoding: latin-1
  tokens: space
  spelling: true
  validation_fraction: 0.05
model: {spelling_units: 64, dropout: 0.5}
training: {epochs: 40, weight_decay: 0.1, max_minutes: 30}
