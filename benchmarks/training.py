"""Times `dactd evaluate` with all the papers' models, on a corpus and on an enlarged copy.

Run from the repository root: python -m benchmarks.training speech.tsv --audio-dir DIR [--times 10]
Unknown options, such as `--words recognized`, are passed to `dactd evaluate`.
"""

import argparse
import csv
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from dactd.dataset.table_reader import COLUMNS, read_table


def measure_evaluation(corpus: Path, options: list[str]) -> tuple[float, float]:
    """Wall-clock and CPU seconds. Only CPU time is reliable on a busy machine."""
    start_time, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run([sys.executable, "-m", "dactd", "evaluate", corpus, *options], check=True, stdout=subprocess.DEVNULL)
    seconds, after = time.perf_counter() - start_time, resource.getrusage(resource.RUSAGE_CHILDREN)
    cpu = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    print(f"{corpus.name}: {seconds:.1f} s, {cpu:.1f} s of CPU", flush=True)
    return seconds, cpu


def write_copies(corpus: Path, copy_count: int, path: Path) -> None:
    """Each copy gets distinct dialogue IDs and changes every third word, so that the vocabulary grows too."""
    with path.open("w", encoding="utf-8", newline="") as file:
        writer = csv.DictWriter(file, COLUMNS, extrasaction="ignore")
        writer.writeheader()
        for copy_index in range(copy_count):
            for _, row in read_table(corpus):
                words = enumerate(row["text"].split())
                text = " ".join(
                    f"{copy_index}{word}" if index % 3 == 2 and word != "|" else word for index, word in words
                )
                writer.writerow(row | {"text": text, "dialogue": row["dialogue"] and f"{row['dialogue']}/{copy_index}"})


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", type=Path)
    parser.add_argument("--times", type=int, default=10, help="size factor of the enlarged corpus")
    args, options = parser.parse_known_args()
    if "recognized" in options:
        measure_evaluation(args.corpus, [*options, "--model", "rules"])  # fills the cache
    base_times = measure_evaluation(args.corpus, options)
    with tempfile.TemporaryDirectory() as directory:
        write_copies(args.corpus, args.times, large_corpus := Path(directory, f"{args.times}-times.csv"))
        wall_ratio, cpu_ratio = (
            large / small for large, small in zip(measure_evaluation(large_corpus, options), base_times, strict=True)
        )
        print(f"{args.times} times the rows take {wall_ratio:.1f} times as long, and {cpu_ratio:.1f} times the CPU")


if __name__ == "__main__":
    main()
