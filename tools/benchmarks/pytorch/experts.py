"""Qwen3-30B-A3B's layer of experts, from the router's ids to the sum, against transformers' own."""

from functools import partial
from typing import Any

import torch
import transformers
from timing import captured, describe_machine, medians, race, twin, wall_milliseconds
from torch import Tensor
from transformers.models.qwen3_moe.modeling_qwen3_moe import Qwen3MoeExperts

import gemm_jit
from gemm_jit.torch import patch

HIDDEN, INTERMEDIATE, EXPERTS, TOP_K = 2048, 768, 128, 8
ROUTINGS = 16  # in one graph, so that a few tokens do not find their experts in L2

Call = tuple[Tensor, Tensor, Tensor]


def random_experts() -> Any:
    sizes = {"hidden_size": HIDDEN, "moe_intermediate_size": INTERMEDIATE, "num_experts": EXPERTS}
    config = transformers.AutoConfig.for_model("qwen3_moe", **sizes, experts_implementation="grouped_mm")
    with torch.device("cuda"):
        experts = Qwen3MoeExperts(config).bfloat16()
    for weight in experts.parameters():
        torch.nn.init.normal_(weight, std=0.02)
    return experts


def random_call(tokens: int, skew: float = 0) -> Call:
    """The n-th expert is chosen about n ** -skew times as often as the first."""
    shares = torch.arange(1.0, EXPERTS + 1, device="cuda") ** -skew
    ids = torch.multinomial(shares.expand(tokens, -1), TOP_K)
    return (
        torch.randn(tokens, HIDDEN, device="cuda").bfloat16(),
        ids,
        torch.rand(tokens, TOP_K, device="cuda").bfloat16(),
    )


@torch.no_grad()
def time_forward(theirs: Any, tokens: int, skew: float) -> None:
    calls, weights = [random_call(tokens, skew) for _ in range(ROUTINGS)], (theirs.gate_up_proj.mT, theirs.down_proj.mT)
    ours = captured(lambda: [gemm_jit.moe(*call, *weights, activation="silu", gated="halves") for call in calls])
    times = race({"ours": ours, "theirs": captured(lambda: [theirs(*call) for call in calls])})
    print(f"{tokens} tokens, skew {skew}", *(f"  {name} {time / ROUTINGS:.1f} us" for name, time in times.items()))


def time_training(theirs: Any, tokens: int) -> None:
    input, ids, weights = random_call(tokens)
    leaves = (input.requires_grad_(), weights.requires_grad_(), *theirs.parameters())
    layers = {"ours": patch(twin(theirs), always=True), "theirs": theirs}

    def step(layer: Any) -> object:
        return torch.autograd.grad(layer(input, ids, weights), leaves, input.detach())

    times = medians({name: partial(wall_milliseconds, partial(step, each), "cuda") for name, each in layers.items()})
    for name, layer in layers.items():
        before = torch.cuda.memory_allocated()
        result = layer(input, ids, weights)
        saved = torch.cuda.memory_allocated() - before - result.nbytes
        print(f"forward and backward, {name}  {times[name]:.2f} ms  {saved / 2**20:.0f} MiB saved")
        del result


def main() -> None:
    gemm_jit.configure(mode="tune", total_budget=600)
    print(describe_machine())
    experts = random_experts()
    for tokens, skew in ((1, 0), (64, 0), (4096, 0), (64, 1), (4096, 1)):
        time_forward(experts, tokens, skew)
    time_training(experts, 4096)


if __name__ == "__main__":
    main()
