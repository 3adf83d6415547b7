"""From YAML, JSON or a dictionary to a checked job, whose data files are found."""

import copy
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any

import yaml

from recurra.data.columns import SPLITS, Columns
from recurra.data.listed_files import listed_files
from recurra.data.media_kinds import check_folder_labels, with_media_kinds
from recurra.data.sources import find_files, first_table, is_heavy, members, with_format_defaults
from recurra.data.urls import is_url
from recurra.errors import InputError
from recurra.limits import MAX_JOB_BYTES
from recurra.pipeline.frames import with_frames_saved
from recurra.pipeline.job import Heading, Job
from recurra.pipeline.parsing import parse_options
from recurra.pipeline.s3.mirror import Mirror
from recurra.pipeline.s3.snapshots import urls_in_errors
from recurra.pipeline.tasks import task_module, task_names

JobSource = str | Path | Mapping[str, Any]


def load_job(source: JobSource, overrides: Sequence[str] = ()) -> Job:
    """The job of a file or a dictionary, whose data files are found and have its columns."""
    source = with_frames_saved(source) if isinstance(source, Mapping) else source
    (job, folder), mirror = read_job(source, overrides), Mirror()
    for key, paths in job.data.paths().items():
        with _about(key):
            for path in paths:
                mirror.add(path, job.data.columns().names())
    is_incomplete = True
    with urls_in_errors():
        while is_incomplete:  # Only a table's copy can say which other objects it lists.
            found = with_columns(with_files(job, folder, mirror))
            splits = found.data.files().items()
            added = [mirror.add_listed(files, found.data.columns_of(key)) for key, files in splits]
            is_incomplete = any(added)
    mirror.keep()
    return found


def read_job(source: JobSource, overrides: Sequence[str] = ()) -> tuple[Job, Path]:
    """The job, without a look at its data, and the folder that its paths are relative to."""
    if isinstance(source, Mapping):
        keys, folder = copy.deepcopy(dict(source)), Path()
    else:
        path = Path(source).expanduser()
        keys, folder = _read(path), path.parent
    apply_overrides(overrides, keys)
    return parse_job(keys), folder


def parse_job(keys: Mapping[str, Any]) -> Job:
    # A section whose keys are all commented out is null in YAML.
    keys = {key: value for key, value in keys.items() if value is not None}
    if keys.get("task") not in task_names():
        # The task says which keys the sections have, so they cannot be checked yet.
        sections = Job.model_fields.keys() - Heading.model_fields.keys()
        parse_options(Heading, {key: keys[key] for key in keys if key not in sections})
    job: Job = parse_options(task_module(keys["task"], "options").Job, keys)
    try:
        job.given_keys()
    except ValueError as error:  # Some keys take any value, and a job must travel as JSON.
        raise InputError(f"The job holds a value that JSON cannot: {error}.") from None
    return job


def with_changes(job: Job, changes: Mapping[str, Any]) -> Job:
    """The job with new values for keys such as `training.epochs`, checked again."""
    keys = job.given_keys()
    for dotted, value in changes.items():
        _set(dotted, value, keys)
    return parse_job(keys)


def with_files(job: Job, folder: Path, mirror: Mirror | None = None) -> Job:
    """Turns each data path into the files that it names, relative to `folder` or in `mirror`."""
    files, find = {}, mirror.find_files if mirror else find_files
    for split, patterns in job.data.paths().items():
        with _about(split):
            found = [file for pattern in patterns for file in find(pattern, folder)]
        files[split] = list(dict.fromkeys(found))
    training = {file.resolve() for file in files.get("train", [])}
    for split, found in files.items():
        if split in SPLITS[1:] and (
            shared := [file for file in found if file.resolve() in training]
        ):
            raise InputError(
                f"{shared[0].name} is in both data.train and data.{split}, so the model would be "
                "scored on what it has learnt. Keep it in one of them."
            )
    return job.with_values(data=files)


def with_columns(job: Job) -> Job:
    """Names the format's own columns, and reads one record of each file to fail early."""
    if not job.data.files():
        return job
    named = with_format_defaults(job.data.columns(), job.data.train[0])
    job = job.with_values(data=dict(with_media_kinds(named, job.data.train[0], is_quick=True)))
    for split, files in job.data.files().items():
        columns = job.data.columns_of(split)
        check_folder_labels(files, columns)
        for file in files:
            if columns.names() and not is_heavy(file, columns):
                first_table(file, columns, 1)
    return job


def files_opened(job: Job) -> dict[str, list[Path]]:
    """Each split's files, with those of a folder of classes or a parallel set in its place."""
    return job.data.paths() | {
        split: [file for path in paths for file in members(path, job.data.columns_of(split))]
        for split, paths in job.data.files().items()
    }


def files_read(job: Job) -> dict[str, list[Path]]:
    """Each split's files, and after them those that they list."""
    files = files_opened(job)
    for split, tables in job.data.files().items():
        listed = (listed_files(table, job.data.columns_of(split)).values() for table in tables)
        files[split] = list(dict.fromkeys(chain(files[split], *listed)))
    return files


def parse_columns(kind: type[Columns], keys: dict[str, Any], overrides: Sequence[str]) -> Columns:
    """Keys of `data` without a job, where `overrides` are written as for one."""
    given = {"data": dict(keys)}
    apply_overrides(overrides, given)
    if stray := given.keys() - {"data"}:
        raise InputError(f"--set {stray.pop()}: only keys of data apply here.")
    return parse_options(kind, given["data"], "data")


def parse_overrides(overrides: Sequence[str]) -> dict[str, Any]:
    """The value of each `KEY=VALUE`."""
    changes = {}
    for override in [overrides] if isinstance(overrides, str) else overrides:
        dotted, equals, value = override.partition("=")
        if not equals:
            raise InputError(f"--set {override}: write KEY=VALUE, such as training.epochs=3.")
        changes[dotted.strip()] = _parse_yaml(value, f"--set {dotted}")
    return changes


def apply_overrides(overrides: Sequence[str], keys: dict[str, Any]) -> None:
    for dotted, value in parse_overrides(overrides).items():
        _set(dotted, value, keys)


@contextmanager
def _about(key: str) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        raise InputError(f"data.{key}: {error}") from None


class _Loader(yaml.SafeLoader):
    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        """Refuses a repeated key, of which YAML would silently keep the last."""
        seen = set()
        for key, _ in node.value:
            if str(key.value) in seen:
                raise yaml.MarkedYAMLError(
                    None, None, f"{key.value!r} is set twice", key.start_mark
                )
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)

    def compose_node(self, parent: Any, index: Any) -> Any:
        """Refuses aliases, with which a small file can stand for an enormous job."""
        if self.check_event(yaml.AliasEvent):
            mark = self.peek_event().start_mark
            raise yaml.MarkedYAMLError(None, None, "a value that starts with * needs quotes", mark)
        return super().compose_node(parent, index)


def _parse_yaml(text: str | bytes, origin: str) -> Any:
    try:
        return yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{origin}{line}: {error.problem}. Correct the YAML.") from None
    except Exception as error:  # A wrong value under a tag raises errors of many kinds.
        raise InputError(f"{origin} is not valid YAML: {error}") from None


def _read(path: Path) -> dict[str, Any]:
    if is_url(path):
        raise InputError("A job must be a local file. Only its data can be at an s3:// URL.")
    try:
        if path.stat().st_size > MAX_JOB_BYTES:
            raise InputError(f"{path} is over 1 MiB. Give the job file here, not the data.")
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"Cannot read the job {path}: {error.strerror}. Check the path.") from None
    except UnicodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    # JSON is YAML, except that it may be indented with tabs.
    return parse_keys(text.expandtabs() if path.suffix == ".json" else text, path.name)


def parse_keys(text: str | bytes, origin: str) -> dict[str, Any]:
    if not isinstance(keys := _parse_yaml(text, origin), dict):
        raise InputError(f"{origin} holds no job. A job sets the keys name, task and data.")
    return keys


def _set(dotted: str, value: Any, keys: dict[str, Any]) -> None:
    *sections, last = dotted.split(".")
    for section in sections:
        keys[section] = keys.get(section) or {}
        keys = keys[section]
        if not isinstance(keys, dict):
            raise InputError(f"Cannot set {dotted}: {section} is a value, not a section of keys.")
    keys[last] = value
