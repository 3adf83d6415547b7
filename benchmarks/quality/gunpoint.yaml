name: gunpoint
task: classify
data: {train: GunPoint_TRAIN.ts, test: GunPoint_TEST.ts}
model: {stride: 1, units: 32}
