"""Programs that run the real service with overridden constants or an unreliable recognizer.

Run as a script, it has a short frame queue, and marker files in $FAULT_DIRECTORY control the recognizer:
it blocks while `hang` exists, raises once for `fail`, and always raises while `fail_always` exists.
"""

import os
import sys
import time
from pathlib import Path

from dactd.cli.main import main
from dactd.recognizer.parakeet.model import ParakeetRecognitionStream
from dactd.service import frame_queue

SECRET = "confidential transcript"
FAULTY_DACTD = (sys.executable, "-P", __file__)


def build_patched_program(constants):
    """The dactd command, with `constants` (dotted name: value) overridden."""
    lines = [
        "import os, unittest.mock, dactd.cli.main",
        "os.environ.setdefault('OPENBLAS_NUM_THREADS', '1')",  # patching imports numpy before `main` can set it
        *(f"unittest.mock.patch({name!r}, {value!r}).start()" for name, value in constants.items()),
        "dactd.cli.main.main()",
    ]
    return sys.executable, "-P", "-c", "\n".join(lines)


def _inject_faults(decode):
    hang, fail, fail_always = (Path(os.environ["FAULT_DIRECTORY"], name) for name in ("hang", "fail", "fail_always"))

    def decode_with_faults(*arguments):
        while hang.exists():
            time.sleep(0.01)
        if fail.exists() or fail_always.exists():
            fail.unlink(missing_ok=True)
            raise ValueError(SECRET)
        return decode(*arguments)

    return decode_with_faults


if __name__ == "__main__":
    ParakeetRecognitionStream.decode = _inject_faults(ParakeetRecognitionStream.decode)
    frame_queue.MAX_FRAMES = 200
    main()
