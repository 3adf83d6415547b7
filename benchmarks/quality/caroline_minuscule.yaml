name: caroline_minuscule
task: transcribe
data: {train: lines, validation_fraction: 0.05}
model: {layers: 2, residual: true, dropout: 0.3}
training: {epochs: 100, weight_decay: 0.1, max_minutes: 45}
