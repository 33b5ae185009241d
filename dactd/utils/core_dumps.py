"""Prevents core dumps, which would write speech to disk."""

import ctypes
import resource

PR_SET_DUMPABLE = 4  # from <linux/prctl.h>


def disable_core_dumps() -> None:
    """Call it in each new program, because execve(2) resets the dumpable attribute."""
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # The kernel ignores RLIMIT_CORE if core_pattern is a pipe to a handler such as Apport; see core(5).
    ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, ctypes.c_ulong(0))
