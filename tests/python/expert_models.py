"""Tiny mixtures of experts. Their sizes are alike, so that they share kernels."""

import torch
import transformers

HIDDEN, WIDTH, EXPERTS, TOP_K = 128, 128, 4, 2
TOKENS = torch.arange(3, 11)[None]

_COMMON = {
    "hidden_size": HIDDEN,
    "intermediate_size": WIDTH,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "num_hidden_layers": 1,
    "num_experts_per_tok": TOP_K,
    "vocab_size": 128,
    "initializer_range": 0.1,
}
_OWN = {
    "qwen3_moe": {"moe_intermediate_size": WIDTH, "num_experts": EXPERTS, "head_dim": 64},
    "mixtral": {"num_local_experts": EXPERTS},
    "deepseek_v3": {
        "moe_intermediate_size": WIDTH,
        "n_routed_experts": EXPERTS,
        "first_k_dense_replace": 0,
        "n_group": 1,
        "topk_group": 1,
        "q_lora_rank": None,
        "kv_lora_rank": 64,
        "qk_rope_head_dim": 64,
        "qk_nope_head_dim": 0,
        "v_head_dim": 64,
    },
    "gpt_oss": {"num_local_experts": EXPERTS, "head_dim": 64, "swiglu_limit": 1.5},
}
FAMILIES = list(_OWN)


def model_of(family, dtype=torch.bfloat16):
    config = transformers.AutoConfig.for_model(family, **_COMMON, **_OWN[family])
    model = transformers.AutoModelForCausalLM.from_config(config, dtype=dtype).eval()
    for name, parameter in experts_of(model).named_parameters():
        if name.endswith("bias"):
            torch.nn.init.normal_(parameter)
    return model


def experts_of(model):
    return model.model.layers[0].mlp.experts


def routed_tokens(dtype, device="cpu", tokens=8):
    """What a module of experts is called with."""
    ids = torch.rand(tokens, EXPERTS).topk(TOP_K).indices
    return torch.randn(tokens, HIDDEN).to(device, dtype), ids.to(device), torch.rand(tokens, TOP_K).to(device, dtype)


def result_and_gradients(experts, x, ids, weights, call=None):
    x, weights = x.clone().requires_grad_(), weights.clone().requires_grad_()
    result = (experts if call is None else call)(x, ids, weights)
    trained = [each for each in experts.parameters() if each.requires_grad]
    upstream = torch.linspace(-1, 1, result.numel()).view_as(result).to(result)
    return result, *torch.autograd.grad(result, (x, weights, *trained), upstream)
