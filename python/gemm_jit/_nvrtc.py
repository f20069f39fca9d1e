"""Finds NVRTC in NVIDIA's pip packages, which are outside the loader's path."""

import os
from importlib.util import find_spec

_LIBRARIES = ("cu13/lib/libnvrtc.so.13", "cuda_nvrtc/lib/libnvrtc.so.12")


def name_for_library() -> None:
    """Sets GEMM_JIT_NVRTC, unless the user has. A package suits the driver as well as the framework beside it does."""
    if os.environ.get("GEMM_JIT_NVRTC"):
        return
    packages = find_spec("nvidia")
    folders = list(packages.submodule_search_locations or ()) if packages else []
    for path in (os.path.join(folder, library) for folder in folders for library in _LIBRARIES):
        if os.path.isfile(path):
            os.environ["GEMM_JIT_NVRTC"] = path
            return
