"""A job's keys as the service must get them, with paths that it can read."""

import os
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from recurra.data.columns import SPLITS
from recurra.media import kind_named
from recurra.pipeline.access import refuse_urls
from recurra.pipeline.bundles import bundle
from recurra.pipeline.job_file import JobSource, load_job, read_job


def uploaded(
    source: JobSource, overrides: Sequence[str], upload: Callable[[Path], str]
) -> dict[str, Any]:
    job = load_job(source, overrides)
    keys = job.given_keys()
    for split, files in job.data.paths().items():
        with tempfile.TemporaryDirectory() as scratch:
            archive = Path(scratch, f"{split}.zip")
            if split in SPLITS and (names := bundle(files, job.data.columns_of(split), archive)):
                folder = upload(archive)
                if all(map(kind_named, names)):  # Thousands would be too many for a job.
                    names = sorted({f"**/*{Path(name).suffix}" for name in names})
                keys["data"][split] = [f"{folder}/{name}" for name in names]
            else:
                keys["data"][split] = [upload(file) for file in files]
    return keys


def in_place(source: JobSource, overrides: Sequence[str]) -> dict[str, Any]:
    job, folder = read_job(source, overrides)
    refuse_urls(job)
    files = {
        split: [Path(os.path.normpath(folder.absolute() / path.expanduser())) for path in paths]
        for split, paths in job.data.paths().items()
    }
    return job.with_values(data=files).given_keys()
