name: ncbi_disease
task: tag
data: {train: train.tsv, validation: devel.tsv, test: test.tsv}
model: {spelling_units: 64, dropout: 0.5}
training: {epochs: 20, max_minutes: 30}
