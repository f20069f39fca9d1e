"""MXFP8, MXFP4 and NVFP4 in gemm_jit.matmul, against their owners' code: torchao for MX, and ModelOpt for NVFP4."""

import numpy as np
import pytest
import torch
from modelopt.torch.quantization.qtensor import NVFP4QTensor
from references import assert_near
from torchao.prototype.mx_formats.mx_tensor import to_dtype, to_mx

import gemm_jit

E4M3, E5M2, E2M1, E8M0 = torch.float8_e4m3fn, torch.float8_e5m2, torch.float4_e2m1fn_x2, torch.float8_e8m0fnu
ONE = torch.tensor(1.0)


class Mx:
    block, scale_type, unit = 32, E8M0, 127

    def __init__(self, elements):
        self.elements = elements

    def quantise(self, x, factor=ONE):
        scales, values = to_mx(x.float(), self.elements, self.block)
        return values.view(torch.uint8), scales.view(torch.uint8)

    def decode(self, values, scales):
        typed = values if self.elements is E2M1 else values.view(self.elements)
        return to_dtype(typed, scales.view(E8M0), self.elements, self.block, torch.float32).double()


class Nvfp4:
    block, scale_type, unit, elements = 16, E4M3, 0x38, E2M1

    def quantise(self, x, factor=ONE):
        tensor, scales, _ = NVFP4QTensor.quantize(x.float(), self.block, weights_scaling_factor_2=factor)
        return tensor._quantized_data, scales.view(torch.uint8)

    def decode(self, values, scales):
        tensor = NVFP4QTensor(torch.Size((*values.shape[:-1], 2 * values.shape[-1])), torch.float32, values)
        return tensor.dequantize(scale=scales.view(E4M3), double_scale=ONE, block_sizes={-1: self.block}).double()


FORMATS = {"mxfp8": Mx(E4M3), "mxfp8-e5m2": Mx(E5M2), "mxfp4": Mx(E2M1), "nvfp4": Nvfp4()}


def as_a(format, values, scales, device="cpu"):
    return {"a": values.to(device).view(format.elements), "a_microscales": scales.to(device).view(format.scale_type)}


def as_b(format, values, scales, device="cpu"):
    return {name.replace("a", "b", 1): each.mT for name, each in as_a(format, values, scales, device).items()}


def selectors(format, k, shift=0):
    """The identity, times a power of two."""
    codes = torch.eye(k).byte() * 2 if format.elements is E2M1 else torch.eye(k).to(format.elements).view(torch.uint8)
    values = codes[:, ::2] + 16 * codes[:, 1::2] if format.elements is E2M1 else codes
    return values, torch.full((k, k // format.block), format.unit + shift).byte()


@pytest.mark.parametrize("format", FORMATS.values(), ids=FORMATS)
def test_every_code_with_every_microscale(device, format):
    """A channel has one code among zeros. A float cannot hold all of MX's values, so `a` brings them into its range."""
    scale_count = 256 if format.scale_type is E8M0 else 128  # NVFP4's have no sign
    code_count, k = 16 if format.elements is E2M1 else 256, format.block
    channels = torch.arange(scale_count * code_count)
    values = torch.zeros(len(channels), k // 2 if format.elements is E2M1 else k).byte()
    values[:, 0] = channels % code_count
    scales = (channels // code_count).byte()[:, None]
    first_is_one = selectors(format, k)[0][:1].repeat(len(channels), 1)
    expected = format.decode(values, torch.full_like(scales, format.unit))[:, 0]
    expected *= format.decode(first_is_one, scales)[:, 0]

    compared = torch.zeros(len(channels), dtype=torch.bool)
    for shift in (-40, 40) if format.scale_type is E8M0 else (0,):
        a, b = as_a(format, *selectors(format, k, shift), device), as_b(format, values, scales, device)
        found = gemm_jit.matmul(**a, **b, dtype=torch.float32)[0].double().cpu() * 2.0**-shift
        size = expected.abs() * 2.0**shift
        fits = (size == 0) | ~size.isfinite() | ((size >= 2.0**-126) & (size < 2.0**128))
        torch.testing.assert_close(found[fits], expected[fits], rtol=0, atol=0, equal_nan=True)
        compared |= fits
    assert compared.all()


def test_a_microscale_with_a_sign_gives_nan(device):
    format = FORMATS["nvfp4"]
    values, scales = selectors(format, format.block)
    signed = scales.clone()
    signed[3] |= 0x80
    a, b = as_a(format, values, scales, device), as_b(format, values, signed, device)
    expected = torch.eye(format.block)
    expected[:, 3] = torch.nan
    found = gemm_jit.matmul(**a, **b, dtype=torch.float32).cpu()
    torch.testing.assert_close(found, expected, rtol=0, atol=0, equal_nan=True)


def seen_by_a_product(format, x, device, **options):
    b = as_b(format, *selectors(format, x.shape[1]), device)
    return gemm_jit.matmul(x.to(device), **b, dtype=torch.float32, **options).cpu()


def every_value(dtype, low, high):
    """Those of that size, in blocks of neighbours and in blocks that span a few octaves."""
    values = torch.arange(-(2**15), 2**15).short().view(dtype)
    values = values[(values.abs().float() >= low) & (values.abs().float() <= high)]
    values = values[: len(values) // 64 * 64]
    nearby = (torch.arange(len(values)) + torch.rand(len(values)) * 12 / torch.finfo(dtype).eps).argsort()
    return torch.cat([values, values[nearby]]).view(-1, 64)


@pytest.mark.parametrize(
    ("name", "dtype"), [*((name, torch.bfloat16) for name in FORMATS), ("mxfp8", torch.float16)], ids=str
)
def test_every_activation_is_converted_as_its_owner_does(device, name, dtype):
    # torchao divides by 2^-126 where it stores 2^-127, so the smallest blocks are left to the C tests.
    format, x = FORMATS[name], every_value(dtype, 2.0**-110, torch.finfo(dtype).max)
    assert torch.equal(seen_by_a_product(format, x, device).double(), format.decode(*format.quantise(x)))

    x[0, 3], x[1, 40], x[2, 63] = torch.nan, torch.inf, -torch.inf
    found = seen_by_a_product(format, x, device)
    assert found[:3].isnan().all() and found[3:].isfinite().all()


@pytest.mark.parametrize("factor", [3.7e-4, 0.031])
def test_nvfp4_is_converted_under_a_checkpoints_input_scale(device, factor):
    format, x, factor = FORMATS["nvfp4"], every_value(torch.bfloat16, 2.0**-30, 2.0**10), torch.tensor(factor)
    expected = format.decode(*format.quantise(x, factor)).float() * factor
    assert torch.equal(seen_by_a_product(format, x, device, a_scale=factor.to(device)), expected)


def test_a_dynamic_scale_is_modelopts_for_each_row(device):
    format, x = FORMATS["nvfp4"], (torch.randn(9, 64) * torch.logspace(-6, 6, 9)[:, None]).bfloat16()
    for row, found in zip(x[:, None], seen_by_a_product(format, x, device, a_scale="dynamic"), strict=True):
        factor = NVFP4QTensor.get_weights_scaling_factor_2(row)
        assert torch.equal(found, format.decode(*format.quantise(row, factor))[0].float() * factor)


def random_input(format, *shape):
    values, scales = format.quantise(torch.randn(shape))
    return (values, scales), format.decode(values, scales)


@pytest.mark.parametrize(
    ("a_shape", "b_shape"), [((2, 5), (24,)), ((2, 1, 5), (3, 24)), ((5,), (3, 24)), ((), (24,))], ids=str
)
def test_shapes_combine_as_in_matmul(device, a_shape, b_shape):
    format = FORMATS["mxfp4"]
    (a, a_values), (b, b_values) = random_input(format, *a_shape, 96), random_input(format, *b_shape, 96)
    found = gemm_jit.matmul(**as_a(format, *a, device), **as_b(format, *b, device))
    assert found.dtype == torch.bfloat16
    assert_near(found, a_values @ b_values.mT)


def test_groups_have_their_own_scales_and_take_a_program(device):
    format, factors = FORMATS["nvfp4"], torch.tensor([0.5, 3.0]).view(2, 1, 1)
    (a, a_values), (b, b_values) = random_input(format, 9, 48), random_input(format, 2, 16, 48)
    residual = torch.randn(9, 16)
    found = gemm_jit.matmul(
        **as_a(format, *a, device),
        **as_b(format, *b, device),
        b_scale=factors.to(device),
        group_ends=torch.tensor([4, 9], dtype=torch.int32, device=device),
        epilogue="d = acc + r",
        operands={"r": residual.to(device)},
    )
    weights = (b_values * factors).mT
    assert_near(found, torch.cat([a_values[:4] @ weights[0], a_values[4:] @ weights[1]]) + residual)


@pytest.mark.parametrize("name", ["mxfp4", "nvfp4"])
def test_plain_bytes_in_any_order_will_do(name):
    ((a, a_scales), a_values), ((b, b_scales), b_values) = (random_input(FORMATS[name], size, 96) for size in (5, 24))
    a, a_scales, b, b_scales = (np.asfortranarray(each) for each in (a, a_scales, b, b_scales))
    found = gemm_jit.matmul(a, b.T, a_microscales=a_scales, b_microscales=b_scales.T)
    assert_near(torch.from_numpy(found), a_values @ b_values.T)


def test_mistakes_are_named():
    format, x = FORMATS["mxfp4"], torch.randn(5, 64).bfloat16()
    b, scales = as_b(format, *random_input(format, 24, 64)[0]).values()
    for changes, words in [
        ({"b_microscales": scales.T}, r"b_microscales has the shape \(24, 2\).* needs \(2, 24\)"),
        ({"b_microscales": scales.view(E4M3)}, r"needs \(4, 24\)"),
        ({"b_microscales": scales.float()}, "the type of b_microscales"),
        ({"a": x[:, :32]}, "cannot be multiplied"),
        ({"a_microscales": scales.T[:5]}, "a_microscales is set, but a is bf16"),
        ({"b": b.view(torch.uint8), "b_microscales": None, "a": x[:, :32]}, "an input with microscales"),
        ({"b_scale": ONE}, "b's scale cannot be 'tensor'"),
    ]:
        with pytest.raises(gemm_jit.InvalidArgumentError, match=words):
            gemm_jit.matmul(**{"a": x, "b": b, "b_microscales": scales} | changes)
