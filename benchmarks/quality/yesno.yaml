name: yesno
task: transcribe
data: {train: waves_yesno, pattern: "{text}", validation_fraction: 0.04}
model: {bidirectional: false, units: 32}
training: {epochs: 120}
