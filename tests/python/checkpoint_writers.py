"""Stores a 16-bit model as each kind of quantised checkpoint, with no code of gemm-jit and no calibration of weights.

compressed-tensors, bitsandbytes and ModelOpt write and decode their own. The rest follow their formats bit by bit.
As a program, with a model's name and a folder, it writes the nine kinds that docs/checkpoints.md measures.
"""

import copy
import json
import sys
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import torch
import transformers
from exporting import torchscript
from references import AWQ_ORDER, words_of
from transformers.pytorch_utils import Conv1D

E4M3 = torch.float8_e4m3fn
LARGEST = {E4M3: 448, torch.int8: 127}


@dataclass
class Decoded:
    weight: torch.Tensor  # n x k
    input_dtype: torch.dtype | None = None  # of 8 bits, to which the inputs are rounded
    input_scale: torch.Tensor | None = None  # with none, each row finds its own


def linear_layers(model):
    kinds = (torch.nn.Linear, Conv1D)
    return {name: each for name, each in model.named_modules() if isinstance(each, kinds) and name != "lm_head"}


def matrix_of(layer):
    return layer.weight.t() if isinstance(layer, Conv1D) else layer.weight


def largest_inputs(model, tokens):
    """With room for other tokens than these."""
    found, hooks = {}, []
    for name, layer in linear_layers(model).items():
        note = partial(lambda name, _, inputs: found.update({name: 1.5 * inputs[0].abs().max().float()}), name)
        hooks.append(layer.register_forward_pre_hook(note))
    model(tokens)
    for hook in hooks:
        hook.remove()
    return found


def edit_config(folder, change):
    config = json.loads((folder / "config.json").read_text())
    change(config)
    (folder / "config.json").write_text(json.dumps(config))


def by_layer(encode, settings, *, is_static=False, side_file=None):
    """`encode` gives a matrix's tensors, and what they stand for."""

    def write(model, folder, tokens, *, names=None, **options):
        state, decoded = model.state_dict(), {}
        largest = largest_inputs(model, tokens) if is_static else {}
        for name in names or linear_layers(model):
            tensors, decoded[name] = encode(matrix_of(model.get_submodule(name)))
            if is_static:
                tensors["input_scale"] = decoded[name].input_scale = largest[name] / LARGEST[E4M3]
            del state[f"{name}.weight"]
            state.update({f"{name}.{suffix}": tensor.contiguous() for suffix, tensor in tensors.items()})
        model.save_pretrained(folder, state_dict=state, save_original_format=False, **options)
        if side_file:
            (folder / side_file).write_text(json.dumps(settings))
        else:
            edit_config(folder, lambda config: config.update(quantization_config=settings))
        return decoded

    write.encode, write.settings, write.is_static = encode, settings, is_static
    return write


def int4(weight, group_size, act_order=False):
    """Values of k x n, zero points and scales of groups x n, and each step's group."""
    order = torch.randperm(weight.shape[1]) if act_order else torch.arange(weight.shape[1])
    groups = weight.t().float()[order].unflatten(0, (-1, group_size))
    least, greatest = groups.amin(1).clamp(max=0), groups.amax(1).clamp(min=0)
    scales = ((greatest - least) / 15).clamp(min=1e-6).to(weight.dtype)
    zeros, index = (-least / scales).round().clamp(0, 15), order.argsort() // group_size
    values = ((weight.t().float() / scales[index]).round() + zeros[index]).clamp(0, 15)
    return values, zeros, scales, index, Decoded(((values - zeros[index]) * scales[index].float()).t())


def gptq(version="gptq", act_order=False, group_size=64, **options):
    def encode(weight):
        values, zeros, scales, index, decoded = int4(weight, group_size, act_order)
        qzeros = words_of(zeros) - (0x11111111 if version == "gptq" else 0)
        return {"qweight": words_of(values.t()).t(), "qzeros": qzeros, "scales": scales, "g_idx": index.int()}, decoded

    settings = {"bits": 4, "group_size": group_size, "desc_act": act_order, "sym": False}
    named = {} if options else {"quant_method": "gptq", "checkpoint_format": version}
    return by_layer(encode, {**settings, **named}, **options)


def awq_tensors(names, offset, weight):
    values, zeros, scales, _, decoded = int4(weight, 64)
    tensors = (words_of(values - offset, AWQ_ORDER), words_of(zeros - offset, AWQ_ORDER), scales)
    return dict(zip(names, tensors, strict=True)), decoded


def fp8_tensors(scale_name, block, weight):
    """`block` is of rows and columns, with 0 for all."""
    (n, k), (rows, columns) = weight.shape, (size or whole for size, whole in zip(block, weight.shape, strict=True))
    padded = torch.nn.functional.pad(weight.float().abs(), (0, -k % columns, 0, -n % rows))
    scales = padded.unflatten(1, (-1, columns)).unflatten(0, (-1, rows)).amax((1, 3)) / LARGEST[E4M3]
    spread = scales.repeat_interleave(rows, 0).repeat_interleave(columns, 1)[:n, :k]
    values = (weight / spread).to(E4M3)
    return {"weight": values, scale_name: scales if any(block) else scales[0, 0]}, Decoded(
        values.float() * spread, E4M3
    )


def quark(weight, inputs=None):
    scheme = {"weight": weight, "input_tensors": inputs, "output_tensors": None, "bias": None}
    export = {"kv_cache_group": [], "pack_method": "reorder", "weight_format": "real_quantized"}
    return {"quant_method": "quark", "global_quant_config": scheme, "layer_quant_config": {}, "export": export}


def quark_int4(dtype):
    names = ("weight", "weight_zero_point", "weight_scale")
    weight = {"dtype": dtype, "qscheme": "per_group", "group_size": 64, "ch_axis": 1}
    return by_layer(partial(awq_tensors, names, 8 if dtype == "int4" else 0), quark(weight))


def modelopt_tensors(weight):
    torchscript()  # which ModelOpt needs
    from modelopt.torch.quantization.qtensor import NVFP4QTensor

    values, scales, global_scale = NVFP4QTensor.quantize(weight, 16)
    decoded = values.dequantize(torch.float32, scale=scales, double_scale=global_scale, block_sizes={-1: 16})
    tensors = {"weight": values._quantized_data, "weight_scale": scales, "weight_scale_2": global_scale}
    return {**tensors, "input_scale": torch.tensor(0.01)}, Decoded(decoded)


def write_bitsandbytes(model, folder, tokens, *, double=True, storage="uint8", **options):
    from bitsandbytes.functional import dequantize_4bit

    settings = transformers.BitsAndBytesConfig(
        load_in_4bit=True, bnb_4bit_quant_type="nf4", bnb_4bit_use_double_quant=double, bnb_4bit_quant_storage=storage
    )
    quantized = type(model).from_pretrained(
        None,
        config=model.config,
        state_dict=copy.deepcopy(model.state_dict()),
        dtype=model.dtype,
        quantization_config=settings,
        device_map="cpu",
        use_kernels=False,
    )
    quantized.save_pretrained(folder, **options)
    weights = {name: quantized.get_submodule(name).weight for name in linear_layers(model)}
    return {name: Decoded(dequantize_4bit(each.data, each.quant_state)) for name, each in weights.items()}


def observe(layer, largest_input):
    """Sets the scales from the least and greatest values, as LLM Compressor does."""
    from compressed_tensors.quantization.utils import calculate_qparams, generate_gparam

    scheme, weight = layer.quantization_scheme, layer.weight.data
    rows, columns = layer.weight_scale.shape if layer.weight_scale.ndim == 2 else (1, 1)
    blocks = weight.unflatten(1, (columns, -1)).unflatten(0, (rows, -1))
    global_scale = None
    if hasattr(layer, "weight_global_scale"):
        global_scale = layer.weight_global_scale.data = generate_gparam(weight.min(), weight.max())
    scales, zeros = calculate_qparams(blocks.amin((1, 3)), blocks.amax((1, 3)), scheme.weights, global_scale)
    layer.weight_scale.copy_(scales.reshape(layer.weight_scale.shape))
    if hasattr(layer, "weight_zero_point"):
        layer.weight_zero_point.copy_(zeros.reshape(layer.weight_zero_point.shape))
    if hasattr(layer, "input_global_scale"):
        layer.input_global_scale.fill_(100)
    inputs = scheme.input_activations
    if inputs is None or inputs.num_bits != 8:
        return None, None
    dtype = E4M3 if inputs.type == "float" else torch.int8
    return dtype, None if inputs.dynamic else layer.input_scale.fill_(largest_input / LARGEST[dtype]).float()


def compressed(*presets, **changes):
    """Each preset is a name, or one with its targets. `changes` are to the arguments of the weights."""

    def write(model, folder, tokens, **options):
        from compressed_tensors import ModelCompressor, quantization

        groups = {}
        for preset in presets:
            name, targets = (preset, ["Linear"]) if isinstance(preset, str) else preset
            groups[name] = scheme = quantization.preset_name_to_scheme(name, targets)
            if scheme.weights.group_size == 128:
                scheme.weights = quantization.QuantizationArgs(**{**dict(scheme.weights), "group_size": 64, **changes})
        is_static = any(each.input_activations and each.input_activations.dynamic is False for each in groups.values())
        largest, model = largest_inputs(model, tokens) if is_static else {}, copy.deepcopy(model)
        quantization.apply_quantization_config(
            model, quantization.QuantizationConfig(config_groups=groups, ignore=["lm_head"])
        )
        layers = {name: each for name, each in linear_layers(model).items() if hasattr(each, "quantization_scheme")}
        inputs = {name: observe(layer, largest.get(name)) for name, layer in layers.items()}
        compressor = ModelCompressor.from_pretrained_model(model)
        compressor.compress_model(model)
        model.save_pretrained(folder, **options)
        compressor.update_config(folder)
        compressor.decompress_model(model)
        return {name: Decoded(layer.weight.data, *inputs[name]) for name, layer in layers.items()}

    return write


by_tensor, by_row = partial(fp8_tensors, "weight_scale", (0, 0)), partial(fp8_tensors, "weight_scale", (1, 0))
quark_fp8 = {"dtype": "fp8_e4m3", "qscheme": "per_tensor", "is_dynamic": False}

NINE = {
    "gptq": gptq(act_order=True),
    "awq": by_layer(
        partial(awq_tensors, ("qweight", "qzeros", "scales"), 0),
        {"quant_method": "awq", "bits": 4, "group_size": 64, "version": "GEMM", "zero_point": True},
    ),
    "fp8-rows": compressed("FP8_DYNAMIC"),
    "fp8-blocks": by_layer(
        partial(fp8_tensors, "weight_scale_inv", (128, 128)),
        {"quant_method": "fp8", "activation_scheme": "dynamic", "fmt": "e4m3", "weight_block_size": [128, 128]},
    ),
    "w4a16": compressed("W4A16"),
    "w8a8": compressed("W8A8"),
    "mxfp4": compressed("MXFP4A16"),
    "nvfp4": by_layer(
        modelopt_tensors,
        {
            "producer": {"name": "modelopt"},
            "quantization": {"quant_algo": "NVFP4", "kv_cache_quant_algo": None, "group_size": 16},
        },
        side_file="hf_quant_config.json",
    ),
    "nf4": write_bitsandbytes,
}
WRITERS = {
    **NINE,
    "gptq-v2": gptq("gptq_v2"),
    "gptq-side-file": gptq(side_file="quantize_config.json"),
    "autofp8": by_layer(by_tensor, {"quant_method": "fp8", "activation_scheme": "static"}, is_static=True),
    "fbgemm": by_layer(by_row, {"quant_method": "fbgemm_fp8", "activation_scale_ub": 1200.0}),
    "modelopt-fp8": by_layer(by_tensor, {"quant_method": "modelopt", "quant_algo": "FP8"}, is_static=True),
    "quark-fp8": by_layer(by_tensor, quark(quark_fp8, quark_fp8), is_static=True),
    "quark-int4": quark_int4("int4"),
    "quark-uint4": quark_int4("uint4"),
    "compressed-fp8": compressed("FP8"),
    "compressed-fp8-blocks": compressed("FP8_BLOCK"),
    "compressed-nvfp4": compressed("NVFP4"),
    "w4a16-asymmetric": compressed("W4A16_ASYM"),
    "w8a16": compressed("W8A16"),
    "w8a16-channels": compressed("W8A16", group_size=None, strategy="channel"),
    "nf4-single": partial(write_bitsandbytes, double=False, storage="bfloat16"),
    "mixed": compressed(
        ("W4A16", ["re:.*_proj"]), ("FP8_DYNAMIC", ["model.layers.0.mlp.up_proj"]), ("NVFP4A16", ["re:.*[kv]_proj"])
    ),
}


@torch.no_grad()
def main(name, folder):
    model = transformers.AutoModelForCausalLM.from_pretrained(name, dtype=torch.bfloat16)
    for kind, write in NINE.items():
        torch.manual_seed(0)
        write(model, Path(folder, kind), None)


if __name__ == "__main__":
    main(*sys.argv[1:])
