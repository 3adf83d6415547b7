"""scikit-learn's handwritten digits (Alpaydin and Kaynak), each read as 8 rows of 8 pixels."""

import json
from pathlib import Path
from typing import Any

from sklearn.datasets import load_digits

_TEST_EVERY = 5


def write(folder: Path) -> tuple[dict[str, Any], Any, str]:
    """Writes the data. Returns the job, an instance that it does not train on, and its answer."""
    digits = load_digits()
    records = [
        {"rows": image.astype(int).tolist(), "digit": str(digit)}
        for image, digit in zip(digits.images, digits.target, strict=True)
    ]
    splits = {
        "train": [record for index, record in enumerate(records) if index % _TEST_EVERY],
        "test": records[::_TEST_EVERY],
    }
    data = {"input": "rows", "target": "digit"}
    for split, chosen in splits.items():
        path = folder / f"{split}.jsonl"
        path.write_text("".join(f"{json.dumps(record)}\n" for record in chosen))
        data[split] = str(path)
    job = {"name": "demo-digits", "task": "classify", "data": data, "training": {"epochs": 15}}
    unseen = splits["test"][0]
    return job, {"values": unseen["rows"], "length": len(unseen["rows"])}, unseen["digit"]
