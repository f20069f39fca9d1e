"""The `gemm-jit` command. Going through Python tells it where pip has put NVRTC."""

import os
import signal
import sys
from typing import NoReturn

from gemm_jit import _native


def main() -> NoReturn:
    # Python ignores these, and the program would inherit that.
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    program = os.path.join(os.path.dirname(_native.__file__), "gemm-jit")
    os.execv(program, [program, *sys.argv[1:]])
