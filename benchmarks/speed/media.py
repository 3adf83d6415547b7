"""Times reading, validating and encoding folders of media, measured as `ingestion.py` does."""

import argparse
import tempfile
from pathlib import Path

import av
import numpy as np
from ingestion import apart, ours
from PIL import Image
from rest_models import use_home
from timing import print_header, print_row

from recurra.media.sound import wav_of


def write_sound(path: Path, rng: np.random.Generator) -> None:
    path.with_suffix(".wav").write_bytes(wav_of(rng.uniform(-0.5, 0.5, 16_000), 16_000))


def write_image(path: Path, rng: np.random.Generator) -> None:
    Image.fromarray(rng.random((16, 80)) > 0.2).resize((400, 80)).save(path.with_suffix(".png"))


def write_video(path: Path, rng: np.random.Generator) -> None:
    frames = rng.integers(256, size=(8, 8, 8, 3), dtype=np.uint8).repeat(12, 1).repeat(12, 2)
    with av.open(path.with_suffix(".mp4"), "w") as file:
        stream = file.add_stream("h264", 10, {"preset": "ultrafast"}, width=96, height=96)
        for frame in [*map(av.VideoFrame.from_ndarray, frames), None]:
            file.mux(stream.encode(frame))


WRITERS = {"sound": write_sound, "image": write_image, "video": write_video}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--files", type=int, nargs="+", default=[2000, 8000])
    parser.add_argument("--kinds", nargs="+", choices=WRITERS, default=list(WRITERS))
    arguments = parser.parse_args()
    print_header("Data", "Files", "Seconds", "MB", "Second job, s", "Waiting for input")
    for kind in arguments.kinds:
        for files in arguments.files:
            with tempfile.TemporaryDirectory() as scratch:
                use_home(Path(scratch, "home"))
                folder, rng = Path(scratch, "data"), np.random.default_rng(0)
                for number in range(files):
                    (folder / str(number % 10)).mkdir(parents=True, exist_ok=True)
                    WRITERS[kind](folder / str(number % 10) / str(number), rng)
                is_timed = files == max(arguments.files)
                first, second = apart(ours, folder, {}, False), apart(ours, folder, {}, is_timed)
                figures = [
                    f"{first['seconds']:.1f}",
                    f"{first['MB']:.0f}",
                    f"{second['seconds']:.1f}",
                ]
                print_row(kind, f"{files:,}", *figures, f"{second['wait']:.1%}" if is_timed else "")


if __name__ == "__main__":
    main()
