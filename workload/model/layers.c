#include "workload/model/layers.h"

#include <inttypes.h>

#include "core/integers.h"
#include "core/problem.h"
#include "core/text.h"

enum {
    REQUIRED = -1,
    LARGEST_MEMBER = 1 << 24 // so that no product of two overflows
};

// The first failure stands, so that the shapes below can be written as plain arithmetic.
typedef struct model {
    const json_t *config;
    const struct architecture *architecture;
    int64_t shards, hidden, depth;
    gj_layers *layers;
    gemm_jit_status status;
} model;

typedef struct architecture {
    const char *name, *model_type;
    void (*add_attention)(model *m);
    void (*add_feed_forward)(model *m);
    int64_t head_dim; // if the file has none; 0: the hidden size over the heads
    bool qkv_bias;
} architecture;

static int64_t member(model *m, const char *name, int64_t otherwise) {
    const json_t *value = json_object_get(m->config, name);
    if (otherwise != REQUIRED && (!value || json_is_null(value)))
        return otherwise;
    double number = json_number_value(value);
    if (json_is_number(value) && number >= (otherwise != 0) && number <= LARGEST_MEMBER && number == (int)number)
        return (int64_t)number;
    if (!m->status)
        m->status = GJ_INVALID("%s %s a whole number from 1 to %d", name, value ? "must be" : "is missing: it must be",
                               LARGEST_MEMBER);
    return 1;
}

static bool is_set(const model *m, const char *name) {
    return json_is_true(json_object_get(m->config, name));
}

static int64_t share(model *m, const char *name, int64_t whole) {
    if (whole % m->shards != 0 && !m->status)
        m->status = GJ_INVALID("--tp %" PRId64 " does not divide %s, which is %" PRId64, m->shards, name, whole);
    return gj_max(whole / m->shards, 1);
}

static int64_t shared_member(model *m, const char *name) {
    return share(m, name, member(m, name, REQUIRED));
}

static void add(model *m, gj_layer layer) {
    if (layer.count > 0)
        m->layers->items[m->layers->count++] = layer;
}

// Key-value heads are replicated where there are fewer than shards.
static void add_grouped_attention(model *m) {
    int64_t heads = member(m, "num_attention_heads", REQUIRED), kv_heads = member(m, "num_key_value_heads", heads);
    int64_t width = member(m, "head_dim", m->architecture->head_dim ? m->architecture->head_dim : m->hidden / heads);
    heads = share(m, "num_attention_heads", heads);
    kv_heads = m->shards % kv_heads == 0 ? 1 : share(m, "num_key_value_heads", kv_heads);
    bool biased = is_set(m, "attention_bias");
    add(m, (gj_layer){"qkv", (heads + 2 * kv_heads) * width, m->hidden, m->depth,
                      .has_bias = biased || m->architecture->qkv_bias});
    add(m, (gj_layer){"o", m->hidden, heads * width, m->depth, .has_bias = biased, .splits_k = true});
}

// The projections down to the latent ranks are fused, and every shard has all of them.
static void add_latent_attention(model *m) {
    int64_t heads = shared_member(m, "num_attention_heads");
    int64_t q_rank = member(m, "q_lora_rank", 0), kv_rank = member(m, "kv_lora_rank", REQUIRED);
    int64_t plain = member(m, "qk_nope_head_dim", REQUIRED), rotary = member(m, "qk_rope_head_dim", REQUIRED);
    int64_t value = member(m, "v_head_dim", REQUIRED);
    add(m, (gj_layer){q_rank ? "qkv-a" : "kv-a", q_rank + kv_rank + rotary, m->hidden, .count = m->depth});
    add(m, (gj_layer){q_rank ? "q-b" : "q", heads * (plain + rotary), q_rank ? q_rank : m->hidden, .count = m->depth});
    add(m, (gj_layer){"kv-b", heads * (plain + value), kv_rank, .count = m->depth});
    add(m, (gj_layer){"o", m->hidden, heads * value, m->depth, .splits_k = true});
}

static void add_dense_layers(model *m, int64_t count) {
    int64_t inner = count > 0 ? shared_member(m, "intermediate_size") : 0;
    bool biased = is_set(m, "mlp_bias");
    add(m, (gj_layer){"gate-up", 2 * inner, m->hidden, count, .has_bias = biased});
    add(m, (gj_layer){"down", m->hidden, inner, count, .has_bias = biased, .splits_k = true});
}

static void add_expert_layers(model *m, int64_t count, const char *experts_name, const char *inner_name) {
    int64_t experts = member(m, experts_name, REQUIRED), chosen = member(m, "num_experts_per_tok", REQUIRED);
    int64_t inner = shared_member(m, inner_name);
    add(m, (gj_layer){"router", experts, m->hidden, count, .stays_wide = true});
    add(m, (gj_layer){"experts-gate-up", 2 * inner, m->hidden, count, .experts = experts, .experts_per_token = chosen});
    add(m, (gj_layer){"experts-down", m->hidden, inner, count, .splits_k = true, .experts = experts,
                      .experts_per_token = chosen});
}

static void add_dense(model *m) {
    add_dense_layers(m, m->depth);
}

static void add_mixtral_experts(model *m) {
    add_expert_layers(m, m->depth, "num_local_experts", "intermediate_size");
}

static void add_qwen_experts(model *m) {
    const json_t *dense_only = json_object_get(m->config, "mlp_only_layers");
    int64_t step = member(m, "decoder_sparse_step", 1), sparse = m->depth / step;
    for (size_t i = 0; i < json_array_size(dense_only); i++)
        sparse -= json_integer_value(json_array_get(dense_only, i)) % step == step - 1;
    add_dense_layers(m, m->depth - sparse);
    bool is_renamed = !json_object_get(m->config, "num_experts") && json_object_get(m->config, "num_local_experts");
    add_expert_layers(m, sparse, is_renamed ? "num_local_experts" : "num_experts", "moe_intermediate_size");
}

static void add_deepseek_experts(model *m) {
    int64_t step = member(m, "moe_layer_freq", 1), first = gj_min(member(m, "first_k_dense_replace", 0), m->depth);
    int64_t sparse = gj_ceil_div(m->depth, step) - gj_ceil_div(first, step);
    add_dense_layers(m, m->depth - sparse);
    int64_t inner = member(m, "n_shared_experts", 0) * shared_member(m, "moe_intermediate_size");
    add(m, (gj_layer){"shared-gate-up", 2 * inner, m->hidden, .count = inner ? sparse : 0});
    add(m, (gj_layer){"shared-down", m->hidden, inner, inner ? sparse : 0, .splits_k = true});
    add_expert_layers(m, sparse, "n_routed_experts", "moe_intermediate_size");
}

static const architecture architectures[] = {
    {"LlamaForCausalLM", "llama", add_grouped_attention, add_dense, 0, false},
    {"MistralForCausalLM", "mistral", add_grouped_attention, add_dense, 0, false},
    {"Phi3ForCausalLM", "phi3", add_grouped_attention, add_dense, 0, false},
    {"Qwen2ForCausalLM", "qwen2", add_grouped_attention, add_dense, 0, true},
    {"Qwen3ForCausalLM", "qwen3", add_grouped_attention, add_dense, 128, false},
    {"GemmaForCausalLM", "gemma", add_grouped_attention, add_dense, 256, false},
    {"Gemma2ForCausalLM", "gemma2", add_grouped_attention, add_dense, 256, false},
    {"Gemma3ForCausalLM", "gemma3_text", add_grouped_attention, add_dense, 256, false},
    {"MixtralForCausalLM", "mixtral", add_grouped_attention, add_mixtral_experts, 0, false},
    {"Qwen3MoeForCausalLM", "qwen3_moe", add_grouped_attention, add_qwen_experts, 0, false},
    {"DeepseekV2ForCausalLM", "deepseek_v2", add_latent_attention, add_deepseek_experts, 0, false},
    {"DeepseekV3ForCausalLM", "deepseek_v3", add_latent_attention, add_deepseek_experts, 0, false},
};

static gemm_jit_status find_architecture(const json_t *config, const architecture **found) {
    const char *name = json_string_value(json_array_get(json_object_get(config, "architectures"), 0));
    const char *type = json_string_value(json_object_get(config, "model_type"));
    if (!name && !type)
        return GJ_INVALID("it is not a Hugging Face config.json: it has neither `architectures` nor `model_type`");
    char known[256] = "";
    for (size_t i = 0; i < GJ_COUNT(architectures); i++) {
        *found = &architectures[i];
        if (name ? strcmp(name, architectures[i].name) == 0 : strcmp(type, architectures[i].model_type) == 0)
            return GEMM_JIT_OK;
        gj_append(known, sizeof known, " %s", architectures[i].model_type);
    }
    return GJ_INVALID("the architecture '%.64s' is not understood; the causal language models of these types are:%s. "
                      "For any other, record a log of what it multiplies",
                      name ? name : type, known);
}

gemm_jit_status gj_layers_of(const json_t *config, int64_t shards, gj_layers *layers) {
    model m = {.config = config, .shards = shards, .layers = layers};
    GJ_TRY(find_architecture(config, &m.architecture));
    *layers = (gj_layers){.model_type = m.architecture->model_type};
    m.hidden = member(&m, "hidden_size", REQUIRED);
    m.depth = member(&m, "num_hidden_layers", 1);
    m.architecture->add_attention(&m);
    m.architecture->add_feed_forward(&m);
    add(&m,
        (gj_layer){"head", gj_ceil_div(member(&m, "vocab_size", REQUIRED), shards), m.hidden, 1, .stays_wide = true});
    for (size_t i = 0; i < layers->count && !m.status; i++)
        if (layers->items[i].n < 1 || layers->items[i].k < 1 ||
            gj_max(layers->items[i].n, layers->items[i].k) > GJ_MAX_SIZE)
            return GJ_INVALID("the layer %s would be %" PRId64 " by %" PRId64, layers->items[i].name,
                              layers->items[i].n, layers->items[i].k);
    return m.status;
}
