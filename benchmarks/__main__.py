"""Benchmark dactd and its baselines on the recipe's held-out scenes. Keep the machine otherwise idle."""

import argparse
import os
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # as in `dactd`; must precede the numpy import

from benchmarks import encoder, latency, recovery, soak, throughput, wer
from benchmarks.settings import SCENARIOS, SYSTEMS, BenchmarkSettings
from dactd.utils.filesystem import Cache

PARTS = {
    "encoder": encoder.measure_encoder,
    "latency": latency.measure_scenarios,
    "tradeoff": latency.measure_tradeoff,
    "interfaces": latency.measure_interfaces,
    "streams": latency.measure_streams,
    "idle": latency.measure_idle_load,
    "recovery": recovery.measure_recovery,
    "text": throughput.measure_text,
    "clips": throughput.measure_clips,
    "hour": throughput.measure_long_file,
    "recordings-offline": throughput.measure_recordings,
    "word-errors": wer.measure_wer,
    "soak": soak.run_soak_test,
}

parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
parser.add_argument("data", type=Path, help="directory with speech.tsv, callers.tsv, recordings/ and noise/")
parser.add_argument("--pipeline", default="default", help="use the recipe's --held-out pipeline for unbiased accuracy")
parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS), help="default: all")
parser.add_argument("--systems", nargs="+", choices=SYSTEMS, default=SYSTEMS, help="of `latency` (default: all)")
parser.add_argument("--scenarios", nargs="+", choices=SCENARIOS, default=SCENARIOS, help="of `latency` (default: all)")
parser.add_argument("--sentences", type=int, default=25, help="sentence count per real-time run (default: %(default)s)")
parser.add_argument("--recordings", type=int, metavar="N", help="use the first N news recordings (default: all)")
parser.add_argument("--transformers", action="store_true", help="add this slow baseline to clips, hour and word-errors")
args = parser.parse_args()
settings = BenchmarkSettings(
    data_directory=args.data,
    work_directory=Cache().folder / "benchmarks",
    pipeline=args.pipeline,
    systems=args.systems,
    scenarios=args.scenarios,
    sentence_count=args.sentences,
    recording_count=args.recordings,
    use_transformers=args.transformers,
)
settings.work_directory.mkdir(parents=True, exist_ok=True)
for part in args.parts:
    print(f"== {part}", flush=True)
    PARTS[part](settings)
