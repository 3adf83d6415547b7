"""TFDV's statistics: in memory where the data fits, and otherwise on Beam."""

import os
import shlex
import tempfile
from collections.abc import Iterable
from itertools import chain
from pathlib import Path
from typing import Any

import apache_beam as beam
import pyarrow as pa
import tensorflow_data_validation as tfdv
from apache_beam.options.pipeline_options import PipelineOptions
from tensorflow_data_validation.statistics.stats_impl import generate_statistics_in_memory
from tensorflow_metadata.proto.v0.statistics_pb2 import DatasetFeatureStatisticsList

from recurra.data.columns import Columns
from recurra.data.description import described
from recurra.data.shards import read_table, write_table
from recurra.data.store import Examples
from recurra.errors import RecurraError

BEAM_OPTIONS = "RECURRA_BEAM_OPTIONS"  # Not a job key, as Beam's options can run commands.
MOST_RANKED = 1000

_BYTES_IN_MEMORY = 128 << 20
_FILE = "statistics.pb"
# By name, since Beam's own default downloads a program.
_LOCAL_RUNNER = "--runner=apache_beam.runners.portability.fn_api_runner.FnApiRunner"
_OPTIONS = {
    "num_top_values": 12,
    "num_histogram_buckets": 20,
    "num_quantiles_histogram_buckets": 200,
    "num_rank_histogram_buckets": MOST_RANKED,
}


def statistics_of(examples: Examples, columns: Columns) -> Any:
    def build(folder: Path) -> None:
        batches = examples.map_parts(lambda part: described(part, columns))
        head, size = [], 0
        for batch in batches:
            head.append(batch)
            size += batch.nbytes
            if size > _BYTES_IN_MEMORY:
                _on_beam(chain((head.pop() for _ in range(len(head))), batches), folder)
                return
        (whole,) = pa.Table.from_batches(head).combine_chunks().to_batches()
        head.clear()
        options = tfdv.StatsOptions(**_OPTIONS, use_sketch_based_topk_uniques=False)
        statistics = generate_statistics_in_memory(whole, options)
        (folder / _FILE).write_bytes(statistics.SerializeToString())

    with tempfile.TemporaryDirectory() as scratch:
        if examples.is_in_memory:
            build(folder := Path(scratch))
        else:
            folder = examples.derived([_FILE, columns], build)
        return DatasetFeatureStatisticsList.FromString((folder / _FILE).read_bytes())


def _on_beam(batches: Iterable[pa.RecordBatch], folder: Path) -> None:
    paths = []
    for number, batch in enumerate(batches):
        paths.append(folder / f"{number}.arrow")
        write_table(paths[-1], pa.Table.from_batches([batch]))
    # Sketches, as an exact count of each token would be shuffled through the runner's memory.
    options = tfdv.StatsOptions(**_OPTIONS, use_sketch_based_topk_uniques=True)
    try:
        flags = [_LOCAL_RUNNER, *shlex.split(os.environ.get(BEAM_OPTIONS, ""))]
        with beam.Pipeline(options=PipelineOptions(flags)) as pipeline:
            _ = (
                pipeline
                | beam.Create(list(map(str, paths)))
                | beam.FlatMap(_batches_in)
                | tfdv.GenerateStatistics(options)
                | tfdv.WriteStatisticsToBinaryFile(str(folder / _FILE))
            )
    except (Exception, SystemExit) as error:  # Each runner has its own, and argparse exits.
        raise RecurraError(
            f"Beam could not take the statistics: {str(error)[:500]}. Check {BEAM_OPTIONS}."
        ) from error
    for path in paths:
        path.unlink()


def _batches_in(path: str) -> list[pa.RecordBatch]:
    return read_table(Path(path)).to_batches()
