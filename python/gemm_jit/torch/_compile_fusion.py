"""Turns the pointwise steps that follow a layer's product in Inductor's graph into an epilogue program."""

import math
import operator
from typing import Any

import torch
from torch._inductor import config, lowering
from torch._inductor.pattern_matcher import MULTIPLE, CallFunction, KeywordArg, is_match
from torch.fx import Graph, Node

from gemm_jit._errors import InvalidArgumentError
from gemm_jit.torch._compile_calls import FUSED
from gemm_jit.torch._compile_offers import Compilation, CompiledProduct, Fusion, Matrix, Operand, is_of_a_layer, name_of

aten = torch.ops.aten

_DTYPES = (torch.float16, torch.bfloat16, torch.float32)
_PRODUCTS = (aten.mm.default, aten.addmm.default)
_EXTERNAL = (*_PRODUCTS, FUSED, torch.ops.gemm_jit.linear.default)
_CONVERT = torch.ops.prims.convert_element_type.default
# Like Inductor's own kernels, a program rounds nothing between its steps.
_IDENTITIES = (aten.view.default, aten.reshape.default, _CONVERT)
_ALIGNMENT = 16  # bytes, of the result's rows. Any others Inductor may want to pad.

_STEPS: dict[Any, str] = {
    aten.add.Tensor: "{} + {}",
    aten.sub.Tensor: "{} - {}",
    aten.mul.Tensor: "{} * {}",
    aten.div.Tensor: "{} / {}",
    aten.neg.default: "-{}",
    aten.clamp_min.default: "max({}, {})",
    aten.clamp_max.default: "min({}, {})",
    **{getattr(aten, name).default: name + "({})" for name in ("relu", "sigmoid", "tanh", "exp", "erf", "reciprocal")},
}
_POWERS = (1, 2, 3)

# Activations as Inductor decomposes them. Our own have cheaper forms.
_X = KeywordArg("x")
_ERF = CallFunction(aten.erf.default, CallFunction(aten.mul.Tensor, _X, math.sqrt(0.5)))
_EXP = CallFunction(aten.exp.default, CallFunction(aten.neg.default, _X))
_ACTIVATIONS = {
    "gelu": CallFunction(
        aten.mul.Tensor, CallFunction(aten.mul.Tensor, _X, 0.5), CallFunction(aten.add.Tensor, _ERF, 1), _users=MULTIPLE
    ),
    "silu": CallFunction(aten.div.Tensor, _X, CallFunction(aten.add.Tensor, _EXP, 1), _users=MULTIPLE),
}


def _value(node: Any) -> Any:
    """None unless it is a tensor of floats whose sizes are static."""
    value = node.meta.get("val") if isinstance(node, Node) else None
    if not isinstance(value, torch.Tensor) or value.dtype not in _DTYPES:
        return None
    return value if all(isinstance(each, int) for each in (*value.shape, *value.stride())) else None


def _is_matrix(node: Any, result: Any) -> bool | None:
    """Whether it has all the result's elements, or else one for each column. None if it is neither."""
    value = _value(node)
    if value is None or value.shape[-1:] != result.shape[-1:] or not value.is_contiguous():
        return None
    return {result.shape[-1]: False, result.numel(): True}.get(value.numel())


def _is_step(node: Node, result: Any) -> bool:
    if node.kwargs or _is_matrix(node, result) is None:
        return False
    if node.target in _IDENTITIES:
        return _is_matrix(node.args[0], result) is not None
    is_power = node.target is aten.pow.Tensor_Scalar and node.args[1] in _POWERS
    return (is_power or node.target in _STEPS) and all(
        _is_matrix(each, result) is not None if isinstance(each, Node) else _is_number(each) for each in node.args
    )


def _is_number(argument: object) -> bool:
    return isinstance(argument, int | float) and math.isfinite(argument)


def _steps_to(last: Node) -> tuple[set[Node], Node | None]:
    """The steps that only `last` depends on, and the latest product that only they read."""
    result, steps, product, waiting = _value(last), set[Node](), None, {last}
    while waiting:
        waiting.remove(node := max(waiting))  # the latest, so that all its users have been seen
        if node is not last and not steps.issuperset(node.users):
            continue
        if _is_step(node, result):
            steps.add(node)
            waiting.update(node.all_input_nodes)
        elif product is None and node.target in _PRODUCTS and is_of_a_layer(node) and _is_matrix(node, result):
            product = node
    return steps, product


class _Program:
    """Its names depend on the order of its steps alone, so that all layers of a kind share it."""

    def __init__(self, last: Node, steps: set[Node], product: Node) -> None:
        self.steps, self.product, self.result = steps, product, _value(last)
        self.names: dict[Node, str] = {}
        self.statements: list[str] = []
        self.operands: dict[Node, Operand] = {}
        self.statements.append(f"d = {self._name(last)}")

    def _name(self, node: Any) -> str:
        if not isinstance(node, Node):
            return f"({float(node)!r})"
        if node in self.steps and node.target in _IDENTITIES:
            return self._name(node.args[0])
        if node not in self.names:
            self.names[node] = self._step(node) if node in self.steps or node is self.product else self._operand(node)
        return self.names[node]

    def _operand(self, node: Node) -> str:
        name = f"x{len(self.operands)}"
        self.operands[node] = Operand(name, name_of(_value(node).dtype), bool(_is_matrix(node, self.result)))
        return name

    def _expression(self, node: Any) -> str:
        if node is self.product:
            return f"acc + {self._name(node.args[0])}" if node.target is aten.addmm.default else "acc"
        for name, pattern in _ACTIVATIONS.items():
            if is_match(found := pattern.match(node)):
                return f"{name}({self._name(found.kwargs['x'])})"
        if node.target is aten.pow.Tensor_Scalar:
            return " * ".join([self._name(node.args[0])] * int(node.args[1]))
        return _STEPS[node.target].format(*map(self._name, node.args))

    def _step(self, node: Node) -> str:
        expression = self._expression(node)
        self.statements.append(f"v{len(self.statements)} = {expression}")
        return f"v{len(self.statements) - 1}"


def _is_stored_anyway(node: Any) -> bool:
    """Otherwise Inductor would work it out inside the kernel that a fusion replaces, and now would need another."""
    while node.target in _IDENTITIES and len(node.users) == 1:
        node = node.args[0]
    return node.op == "placeholder" or node.target in _PRODUCTS or len(node.users) > 1


def _is_read_from_memory(node: Node) -> bool:
    """By the graph's caller, or by a kernel that Inductor does not write, and so cannot join the steps to."""
    for user in node.users:
        target = user.target
        if target is operator.getitem or getattr(target, "is_view", False):
            if _is_read_from_memory(user):
                return True
        elif target in _EXTERNAL or target in lowering.needs_realized_inputs or target not in lowering.lowerings:
            return True
    return False


def _spares_a_pass(last: Node, program: _Program) -> bool:
    """The tuner credits every program with one. Inductor's kernel then has a matrix less to read, or to write."""
    return any(operand.is_matrix for operand in program.operands.values()) or _is_read_from_memory(last)


def _offered_form(product: Node, program: _Program) -> CompiledProduct | None:
    values = [_value(each) for each in (*product.args, product)]
    if product.kwargs or any(each is None or each.dtype != values[-1].dtype for each in values):
        return None
    if not all(_is_matrix(each, program.result) is not None and _is_stored_anyway(each) for each in program.operands):
        return None
    matrices = [Matrix(tuple(each.shape), each.stride(), each.storage_offset()) for each in values]
    alone = CompiledProduct.of(matrices, values[-1].dtype, values[-1].device)
    fusion = Fusion("; ".join(program.statements), tuple(program.operands.values()), name_of(program.result.dtype))
    try:
        fusion.native()
    except InvalidArgumentError:  # it is beyond the language's limits
        return None
    return alone and alone._replace(fusion=fusion)


def _may_end_a_program(node: Node) -> bool:
    """A view would add nothing, and a wider type only more to store."""
    result = _value(node)
    if result is None or not result.dim() or result.shape[-1] * result.itemsize % _ALIGNMENT:
        return False
    if not _is_step(node, result):
        return False
    return node.target not in _IDENTITIES or result.itemsize < _value(node.args[0]).itemsize


def offer_fusions(graph: Graph, compilation: Compilation) -> None:
    """Each product is offered once, with as many steps as it can take."""
    has_own_fusions = config.max_autotune or config.max_autotune_gemm
    if config.cpp_wrapper or config.fx_wrapper or config.emulate_precision_casts or has_own_fusions:
        return
    offered: set[Node] = set()
    for last in reversed(graph.nodes):
        steps, product = _steps_to(last) if _may_end_a_program(last) else (set(), None)
        if product is None or product in offered or all(step.target in _IDENTITIES for step in steps):
            continue
        program = _Program(last, steps, product)
        if not _spares_a_pass(last, program) or (form := _offered_form(product, program)) is None:
            continue
        offered.add(product)
        if compilation.offer(form):
            arguments = (form.text, *product.args[-2:], list(program.operands), list(program.result.shape))
            with graph.inserting_before(last):
                fused = graph.call_function(FUSED, arguments)
            last.replace_all_uses_with(fused, propagate_meta=True)
            for node in sorted((*steps, product), reverse=True):
                graph.erase_node(node)
