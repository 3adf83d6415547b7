"""Image to text: `translate` reads numbers from pictures, and spells them out in words.

The pictures are composed of scikit-learn's handwritten digits (Alpaydin and Kaynak). Those of the
test pictures are in no training picture.
"""

import tempfile
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.datasets import load_digits

import recurra

WORDS = ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]


def write_pictures(folder: Path, count: int, usable: slice) -> Path:
    """Each has two to five digits, and their names in NAME.gt.txt."""
    digits, rng = load_digits(), np.random.default_rng(count)
    folder.mkdir()
    for number in range(count):
        chosen = rng.choice(np.arange(len(digits.images))[usable], rng.integers(2, 6))
        spaced = [np.pad(digits.images[i], [(0, 0), (0, rng.integers(3))]) for i in chosen]
        picture = Image.fromarray(np.uint8(255 - np.hstack(spaced) * 255 / 16))
        picture.resize((2 * picture.width, 16)).save(folder / f"{number}.png")
        (folder / f"{number}.gt.txt").write_text(" ".join(WORDS[digits.target[i]] for i in chosen))
    return folder


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        data = {
            "train": write_pictures(Path(scratch, "train"), 2000, slice(1500)),
            "test": write_pictures(Path(scratch, "test"), 300, slice(1500, None)),
        }
        job = {"name": "digits-in-words", "task": "translate", "data": data}
        result = recurra.train(job | {"training": {"epochs": 20}})
        print(f"{result['metrics']['test_exact_match']:.1%} of the test pictures are wholly right.")
        (answer,) = recurra.load(job["name"]).predict([data["test"] / "0.png"])
        print(f"One shows {(data['test'] / '0.gt.txt').read_text()!r}, read as {answer['text']!r}.")
