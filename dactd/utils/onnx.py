"""ONNX Runtime sessions with the options shared by all models."""

from pathlib import Path
from typing import Any

import onnxruntime

Session = Any


def open_session(model: Path | bytes, thread_count: int = 1) -> Session:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = thread_count
    options.log_severity_level = 4  # fatal only: failures raise, and a cancelled run would log an error
    options.enable_mem_pattern = False  # it would cache an allocation plan for each input length
    # The thread pool spins between operators for low latency, but sleeps between runs.
    options.add_session_config_entry("session.force_spinning_stop", "1")
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])
