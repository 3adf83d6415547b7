"""Stores ten handwritten digits in Hopfield layers, damages them, and draws what comes back.

The digits are scikit-learn's (Alpaydin and Kaynak), enlarged to 16 × 16 black or white pixels.
"""

import keras
import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import load_digits

from recurra.models import Hopfield, ModernHopfield

SIDE = 16
PICTURE = "restored_digits.png"

images = keras.ops.image.resize(load_digits().images[:10, :, :, None], (SIDE, SIDE))
digits = np.where(np.reshape(images, (10, -1)) > 7, 1, -1).astype("float32")

damaged = np.where(np.random.default_rng(0).random(digits.shape) < 0.15, -digits, digits)
damaged[:, -4 * SIDE :] = 0  # The bottom quarter is unknown.

rows = {
    "Stored": digits,
    "Damaged": damaged,
    # Digits share most of their pixels, so Hebb's rule blurs them into one.
    "Hebb's rule": Hopfield.from_patterns(digits)(damaged),
    "Projection rule": Hopfield.from_patterns(digits, rule="projection")(damaged),
    "Modern": ModernHopfield.from_patterns(digits)(damaged),
}

figure = Figure(figsize=(10, 5), layout="constrained")
for line, (name, row) in zip(figure.subplots(len(rows), 10), rows.items(), strict=True):
    print(f"{name}: {np.mean(np.sign(row) != digits):.1%} of pixels wrong")
    line[0].set_ylabel(name, rotation=0, ha="right", va="center")
    for axes, digit in zip(line, row, strict=True):
        axes.imshow(np.reshape(digit, (SIDE, SIDE)), cmap="gray_r", vmin=-1, vmax=1)
        axes.set(xticks=[], yticks=[])
figure.savefig(PICTURE, dpi=90)
print(f"See {PICTURE}")
