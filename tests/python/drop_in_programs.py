"""Programs that know nothing of gemm-jit, for drop_in_test.py to run under `gemm-jit exec`. Usage: FUNCTION [ARGUMENT]..."""

import hashlib
import sys


def cupy_matmul():
    import cupy
    import numpy

    draw = numpy.random.default_rng(0).integers
    for dtype in ("float16", "float32", "float64"):
        for batch in ((), (3,)):
            a, b = (draw(-2, 3, (*batch, *shape)).astype(dtype) for shape in ((75, 133), (41, 133)))
            found = cupy.asarray(a) @ cupy.asarray(b).swapaxes(-1, -2)
            numpy.testing.assert_array_equal(found.get(), a @ b.swapaxes(-1, -2))


def opinfo_samples(dtype_name):
    """Each against the CPU's product in double precision, within one rounding of the result and those of its sums."""
    import torch
    from torch.testing._internal.common_methods_invocations import op_db

    def on_cpu(value):
        return value.cpu().double() if isinstance(value, torch.Tensor) else value

    def size(value):
        return abs(on_cpu(value)) if isinstance(value, torch.Tensor | int | float) else value

    def applied(operator, sample, change):
        options = {name: change(value) for name, value in sample.kwargs.items()}
        return operator(*map(change, (sample.input, *sample.args)), **options)

    dtype = getattr(torch, dtype_name)
    operators = [each for each in op_db if each.name in ("mm", "addmm", "bmm", "nn.functional.linear")]
    assert len(operators) >= 4
    for operator in operators:
        for sample in operator.sample_inputs("cuda", dtype):
            found, expected = applied(operator, sample, lambda value: value), applied(operator, sample, on_cpu)
            bound = (2 if dtype.itemsize == 2 else 16) * torch.finfo(dtype).eps * applied(operator, sample, size)
            assert found.shape == expected.shape
            assert ((on_cpu(found) - expected).abs() <= bound).all(), (operator.name, sample)


def captured_graph():
    import torch

    def integers(*shape):
        return torch.randint(-2, 3, shape, device="cuda").half()

    def step():
        return torch.nn.functional.linear(x, weight, bias).clamp(-1, 1) @ weight

    x, weight, bias, graph = integers(24, 1024), integers(512, 1024), integers(512), torch.cuda.CUDAGraph()
    step()
    with torch.cuda.graph(graph):
        found = step()
    for _ in range(3):
        x.copy_(integers(*x.shape))
        graph.replay()
        hidden = (x.cpu().float() @ weight.cpu().float().T + bias.cpu()).clamp(-1, 1)
        assert torch.equal(found.cpu().float(), hidden @ weight.cpu().float())


def unaligned_bits():
    """Prints a digest of many products of a shape at which cuBLAS is slow."""
    import torch

    torch.manual_seed(0)
    a, b = (torch.randn(rows, 1001, device="cuda", dtype=torch.bfloat16) for rows in (2048, 3001))
    digest = hashlib.sha256()
    for _ in range(50):
        digest.update((a @ b.T).view(torch.int16).cpu().numpy())
    print(digest.hexdigest())


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
