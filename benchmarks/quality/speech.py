"""Trains text to sound on one speaker of fsdd, and has a classifier of real recordings listen."""

import argparse
import os
import tempfile
from pathlib import Path

from sets import SETS

import recurra


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--speaker", default="jackson")
    parser.add_argument("--home", help="to keep the runs in; one that has fsdd saves training it")
    arguments = parser.parse_args()
    root = arguments.folder.absolute()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["RECURRA_HOME"] = home = arguments.home or f"{scratch}/home"
        os.environ.pop("MLFLOW_TRACKING_URI", None)
        if not Path(home, "models", "fsdd").exists():
            recurra.train(
                {"name": "fsdd", "task": "classify", "data": SETS["fsdd"].data(root, root)}
            )
        data = {
            "train": root / "fsdd" / "recordings" / f"*_{arguments.speaker}_*.wav",
            "pattern": "{digit}_*",
            "input": "digit",
            "target": "file",
            "kind": "text",
        }
        result = recurra.train({"name": "speaker", "task": "translate", "data": data})
        digits = list("0123456789")
        said = recurra.load("speaker", result["version"]).predict(digits)
        heard = [a["label"] for a in recurra.load("fsdd").predict([s["sound_bytes"] for s in said])]
        print(f"{sum(map(str.__eq__, digits, heard))} of 10 are recognised: {' '.join(heard)}")
        print(result["metrics"])


if __name__ == "__main__":
    main()
