"""Encoder latency against the baseline ONNX export and this machine's roofline bound."""

import timeit
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from benchmarks.baselines import BaselineOnnxRecognizer, ensure_standard_export
from benchmarks.settings import BenchmarkSettings
from dactd.audio.pcm import SAMPLE_RATE
from dactd.pipeline.components import count_usable_cores
from dactd.recognizer.base import ENCODER_FRAME_SECONDS
from dactd.recognizer.parakeet.constants import ENCODER_WIDTH, LAYER_COUNT
from dactd.recognizer.parakeet.download import ensure_exported_model
from dactd.recognizer.parakeet.encoder import Encoder
from dactd.recognizer.parakeet.log_mel import compute_log_mel
from dactd.utils.filesystem import Cache, get_asset_path
from dactd.utils.onnx import open_session
from dactd.utils.onnx_graph import OnnxGraphBuilder

CLIP_SECONDS = (1.5, 3, 8, 20)
ROUNDS = 15
# Square blocks per layer: 16 feed-forward, 4 attention, 3 convolution.
WEIGHT_COUNT = LAYER_COUNT * 23 * ENCODER_WIDTH**2


def measure_median_seconds(*functions: Callable[[], object]) -> list[float]:
    """Interleaves the calls, so that drift in machine speed affects all `functions` equally."""
    rounds = [[timeit.timeit(function, number=1) for function in functions] for _ in range(ROUNDS)]
    return np.median(rounds, axis=0).tolist()


def measure_weight_read_seconds() -> float:
    chunks = np.split(np.ones(WEIGHT_COUNT // 8, np.uint64), count_usable_cores())
    with ThreadPoolExecutor(count_usable_cores()) as pool:
        return measure_median_seconds(lambda: list(pool.map(np.max, chunks)))[0]


def measure_multiply_rate(settings: BenchmarkSettings) -> float:
    """int8 multiplications per second, in a matrix product that fits the CPU cache."""
    path, rows = settings.work_directory / "product.onnx", np.ones((2 * ENCODER_WIDTH, ENCODER_WIDTH), np.float32)
    with path.with_suffix(".weights").open("wb") as file:
        graph = OnnxGraphBuilder(file)
        product = graph.add_int8_linear(graph.add_input("x", list(rows.shape)), np.vstack([rows, rows]))
        graph.save_model(path, {"y": product})
    session = open_session(path, count_usable_cores())
    return 2 * len(rows) * rows.size / measure_median_seconds(lambda: session.run(None, {"x": rows}))[0]


def measure_encoder(settings: BenchmarkSettings) -> None:
    encoder_path = ensure_exported_model(Cache(), None) / "encoder.onnx"
    encoder = Encoder(encoder_path, get_asset_path("anchor.npy"), count_usable_cores())
    baseline = BaselineOnnxRecognizer(ensure_standard_export(settings.work_directory))
    speech = np.concatenate([clip.load_audio() for clip in settings.sample_clips(15)])
    read_seconds, multiply_rate = measure_weight_read_seconds(), measure_multiply_rate(settings)
    print(f"reading {WEIGHT_COUNT / 1e6:.0f} MB takes {1000 * read_seconds:.0f} ms")
    print(f"int8 runs at {multiply_rate / 1e9:.0f} G multiplications/s")
    for seconds in CLIP_SECONDS:
        mel = compute_log_mel(speech[: int(seconds * SAMPLE_RATE)])
        dactd_seconds, baseline_seconds = measure_median_seconds(
            lambda mel=mel: encoder.run(mel, encoder.initial_cache), lambda mel=mel: baseline.encode(mel)
        )
        roofline_seconds = max(read_seconds, WEIGHT_COUNT * seconds / ENCODER_FRAME_SECONDS / multiply_rate)
        print(
            f"{seconds:4} s: dactd {1000 * dactd_seconds:4.0f} ms, baseline {1000 * baseline_seconds:4.0f} ms "
            f"({baseline_seconds / dactd_seconds:.2f}×), roofline {1000 * roofline_seconds:3.0f} ms"
        )
