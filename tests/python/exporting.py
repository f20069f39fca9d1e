"""For tests of models that are scripted, traced or exported."""

import io

import pytest
import torch

HAS_TORCHSCRIPT = hasattr(torch.jit, "script")  # until PyTorch 2.15


def torchscript():
    if not HAS_TORCHSCRIPT:
        pytest.skip("this PyTorch has no TorchScript")
    return torch.jit


def through_a_file(saved, package):
    file = io.BytesIO()
    package.save(saved, file)
    file.seek(0)
    return package.load(file)
