#include "tools/workload/model/layers.h"

#include <inttypes.h>

#include "core/problem/problem.h"
#include "core/util/integers.h"
#include "core/util/text.h"
#include "tools/workload/model/members.h"

enum {
    REQUIRED = -1
};

// The first failure stands, so that the shapes below can be written as plain arithmetic.
typedef struct model {
    const json_t *config;
    const struct architecture *architecture;
    int64_t shards, hidden;
    gj_layers *layers;
    gemm_jit_status status;
} model;

// How a family names and places its experts. The last five are members of its configuration.
typedef struct mixture {
    const char *parent, *router;
    const char *const *projections; // the modules of the gate, of up and of down
    bool has_bias;
    const char *shared_parent; // NULL if no expert is shared
    bool counts_from_one;      // its blocks, where only every so many are sparse
    const char *count, *inner, *step, *shared_count, *dense_inner;
} mixture;

typedef struct architecture {
    const char *name, *model_type;
    // Transformers' defaults, which it may leave out of a file. 0: they follow from the heads.
    int64_t depth, kv_heads, head_dim;
    bool ties_head, attention_bias;
    bool qkv_bias, has_latent_attention;
    bool is_stored_fused;
    const char *feed_forward; // the module of a dense block; by default "mlp"
    const mixture *mixture;
} architecture;

static int64_t member(model *m, const char *name, int64_t otherwise) {
    const json_t *value = json_object_get(m->config, name);
    int64_t number;
    if (otherwise != REQUIRED && !gj_member(m->config, name))
        return otherwise;
    if (gj_json_whole(value, otherwise != 0, &number))
        return number;
    if (!m->status)
        m->status = GJ_INVALID("%s %s a whole number from 1 to %d", name, value ? "must be" : "is missing: it must be",
                               GJ_LARGEST_MEMBER);
    return 1;
}

static bool flag(model *m, const char *name, bool value) {
    if (!m->status)
        m->status = gj_member_flag(m->config, name, &value);
    return value;
}

static int64_t share(model *m, const char *name, int64_t whole) {
    if (whole % m->shards != 0 && !m->status)
        m->status = GJ_INVALID("--tp %" PRId64 " does not divide %s, which is %" PRId64, m->shards, name, whole);
    return gj_max(whole / m->shards, 1);
}

static int64_t shared_member(model *m, const char *name) {
    return share(m, name, member(m, name, REQUIRED));
}

int gj_part_count(const gj_layer *layer) {
    int count = 0;
    while (count < GJ_MOST_PARTS && layer->parts[count].module)
        count++;
    return count;
}

int64_t gj_fused_n(const gj_layer *layer) {
    int64_t n = 0;
    for (int part = 0; part < GJ_MOST_PARTS; part++)
        n += layer->parts[part].n;
    return n;
}

bool gj_block_has(const gj_layers *layers, int64_t block, const gj_layer *layer) {
    if (layer->place == GJ_AFTER_THE_BLOCKS)
        return block == 0;
    return layer->place == GJ_IN_EVERY_BLOCK || layers->is_sparse[block] == (layer->place == GJ_IN_SPARSE_BLOCKS);
}

static bool occurs(const model *m, const gj_layer *layer) {
    for (int64_t block = 0; block < m->layers->depth; block++)
        if (gj_block_has(m->layers, block, layer))
            return true;
    return false;
}

static void add(model *m, gj_layer layer) {
    if (occurs(m, &layer))
        m->layers->items[m->layers->count++] = layer;
}

static gj_layer attention_layer(const char *name, const char *module, int64_t n, int64_t k) {
    return (gj_layer){name, GJ_IN_EVERY_BLOCK, "self_attn", .k = k, .parts = {{name, module, n, false}}};
}

static void add_attention_output(model *m, int64_t k, bool biased) {
    gj_layer output = attention_layer("o", "o_proj", m->hidden, k);
    output.has_bias = biased;
    output.splits_k = output.parts[0].is_whole = true;
    add(m, output);
}

// Key-value heads are replicated where there are fewer than shards.
static void add_grouped_attention(model *m) {
    const architecture *a = m->architecture;
    int64_t heads = member(m, "num_attention_heads", REQUIRED);
    bool has_default = a->kv_heads && !json_object_get(m->config, "num_key_value_heads");
    int64_t all_kv_heads = member(m, "num_key_value_heads", has_default ? gj_min(a->kv_heads, heads) : heads);
    int64_t width = member(m, "head_dim", a->head_dim ? a->head_dim : m->hidden / heads);
    int64_t q = share(m, "num_attention_heads", heads) * width;
    int64_t kv = (m->shards % all_kv_heads == 0 ? 1 : share(m, "num_key_value_heads", all_kv_heads)) * width;
    bool biased = flag(m, "attention_bias", a->attention_bias), is_whole = all_kv_heads == 1;
    add(m,
        (gj_layer){"qkv", GJ_IN_EVERY_BLOCK, "self_attn", "qkv_proj", m->hidden,
                   .parts = {{"q", "q_proj", q, false}, {"k", "k_proj", kv, is_whole}, {"v", "v_proj", kv, is_whole}},
                   .has_bias = biased || a->qkv_bias});
    add_attention_output(m, q, biased);
}

// The projections down to the latent ranks are fused, and every shard has all of them.
static void add_latent_attention(model *m) {
    int64_t heads = shared_member(m, "num_attention_heads");
    int64_t q_rank = member(m, "q_lora_rank", 0), kv_rank = member(m, "kv_lora_rank", REQUIRED);
    int64_t plain = member(m, "qk_nope_head_dim", REQUIRED), rotary = member(m, "qk_rope_head_dim", REQUIRED);
    int64_t value = member(m, "v_head_dim", REQUIRED);
    bool biased = flag(m, "attention_bias", false);
    gj_part q_a = {"q-a", "q_a_proj", q_rank, true}, kv_a = {"kv-a", "kv_a_proj_with_mqa", kv_rank + rotary, true};
    if (q_rank) {
        add(m, (gj_layer){"qkv-a", GJ_IN_EVERY_BLOCK, "self_attn", "fused_qkv_a_proj", m->hidden, .parts = {q_a, kv_a},
                          .has_bias = biased});
        add(m, attention_layer("q-b", "q_b_proj", heads * (plain + rotary), q_rank));
    } else {
        add(m, (gj_layer){"kv-a", GJ_IN_EVERY_BLOCK, "self_attn", .k = m->hidden, .parts = {kv_a}, .has_bias = biased});
        add(m, attention_layer("q", "q_proj", heads * (plain + rotary), m->hidden));
    }
    add(m, attention_layer("kv-b", "kv_b_proj", heads * (plain + value), kv_rank));
    add_attention_output(m, heads * value, biased);
}

// Our names for the fused product, for its parts and for the product that follows.
typedef struct gated_names {
    const char *fused, *gate, *up, *down;
} gated_names;

static const char *const PROJECTIONS[] = {"gate_proj", "up_proj", "down_proj"};
static const gated_names DENSE = {"gate-up", "gate", "up", "down"};
static const gated_names SHARED = {"shared-gate-up", "shared-gate", "shared-up", "shared-down"};
static const gated_names EXPERTS = {"experts-gate-up", "experts-gate", "experts-up", "experts-down"};

// `common` has what the two layers share.
static void add_gated(model *m, gj_layer common, const gated_names *names, const char *const modules[3],
                      int64_t inner) {
    gj_layer gate_up = common, down = common;
    gate_up.name = names->fused;
    gate_up.fused_module = "gate_up_proj";
    gate_up.k = m->hidden;
    gate_up.parts[0] = (gj_part){names->gate, modules[0], inner, false};
    gate_up.parts[1] = (gj_part){names->up, modules[1], inner, false};
    add(m, gate_up);
    down.name = names->down;
    down.k = inner;
    down.parts[0] = (gj_part){names->down, modules[2], m->hidden, true};
    down.splits_k = true;
    add(m, down);
}

static void add_dense(model *m) {
    const architecture *a = m->architecture;
    gj_layer common = {.place = GJ_IN_DENSE_BLOCKS,
                       .parent = a->feed_forward ? a->feed_forward : "mlp",
                       .has_bias = flag(m, "mlp_bias", false)};
    const char *inner = a->mixture && a->mixture->dense_inner ? a->mixture->dense_inner : "intermediate_size";
    if (occurs(m, &common))
        add_gated(m, common, &DENSE, PROJECTIONS, shared_member(m, inner));
}

static void name_as_fused(gj_layers *layers) {
    for (gj_layer *layer = layers->items; layer < layers->items + layers->count; layer++)
        for (int part = 0; layer->fused_module && part < gj_part_count(layer); part++)
            layer->parts[part].module = layer->fused_module;
}

static void mark_listed(model *m, const json_t *blocks, bool is_sparse) {
    int64_t block;
    for (size_t i = 0; i < json_array_size(blocks); i++)
        if (gj_json_whole(json_array_get(blocks, i), 0, &block) && block < m->layers->depth)
            m->layers->is_sparse[block] = is_sparse;
}

static void mark_sparse_blocks(model *m, const mixture *mix) {
    const json_t *listed = gj_member(m->config, "moe_layers");
    int64_t step = mix->step ? member(m, mix->step, 1) : 1;
    int64_t first = mix->counts_from_one ? step - 1 : gj_round_up(member(m, "first_k_dense_replace", 0), step);
    for (int64_t block = first; block < m->layers->depth && !listed; block += step)
        m->layers->is_sparse[block] = true;
    mark_listed(m, listed, true);
    mark_listed(m, gj_member(m->config, "mlp_only_layers"), false);
}

static void add_experts(model *m, const mixture *mix) {
    int64_t inner = shared_member(m, mix->inner);
    int64_t shared = mix->shared_count ? member(m, mix->shared_count, 0) : mix->shared_parent != NULL;
    if (shared)
        add_gated(m, (gj_layer){.place = GJ_IN_SPARSE_BLOCKS, .parent = mix->shared_parent}, &SHARED, PROJECTIONS,
                  shared * inner);
    bool is_renamed = !json_object_get(m->config, mix->count) && json_object_get(m->config, "num_local_experts");
    gj_layer common = {.place = GJ_IN_SPARSE_BLOCKS, .parent = mix->parent, .has_bias = mix->has_bias};
    common.experts = member(m, is_renamed ? "num_local_experts" : mix->count, REQUIRED);
    common.experts_per_token = member(m, "num_experts_per_tok", REQUIRED);
    add(m, (gj_layer){"router", GJ_IN_SPARSE_BLOCKS, mix->parent, .k = m->hidden, .has_bias = mix->has_bias,
                      .parts = {{"router", mix->router, common.experts, true}}, .is_router = true});
    add_gated(m, common, &EXPERTS, mix->projections, inner);
}

static void add_blocks(model *m) {
    const architecture *a = m->architecture;
    (a->has_latent_attention ? add_latent_attention : add_grouped_attention)(m);
    if (a->mixture)
        mark_sparse_blocks(m, a->mixture);
    add_dense(m);
    if (a->mixture)
        add_experts(m, a->mixture);
    if (a->is_stored_fused)
        name_as_fused(m->layers);
}

static const char *const NUMBERED[] = {"w1", "w3", "w2"};
static const mixture MIXTRAL = {"block_sparse_moe", "gate", NUMBERED, .count = "num_local_experts",
                                "intermediate_size"};
static const mixture QWEN = {
    "mlp", "gate", PROJECTIONS, .counts_from_one = true, "num_experts", "moe_intermediate_size", "decoder_sparse_step"};
static const mixture DEEPSEEK = {"mlp",
                                 "gate",
                                 PROJECTIONS,
                                 .shared_parent = "mlp.shared_experts",
                                 .count = "n_routed_experts",
                                 "moe_intermediate_size",
                                 "moe_layer_freq",
                                 "n_shared_experts"};
static const mixture GPT_OSS = {
    "mlp", "router", PROJECTIONS, .has_bias = true, .count = "num_local_experts", "intermediate_size"};
static const mixture LLAMA4 = {"feed_forward",
                               "router",
                               PROJECTIONS,
                               .shared_parent = "feed_forward.shared_expert",
                               .counts_from_one = true,
                               "num_local_experts",
                               "intermediate_size",
                               "interleave_moe_layer_step",
                               .dense_inner = "intermediate_size_mlp"};

static const architecture architectures[] = {
    {"LlamaForCausalLM", "llama", .depth = 32},
    {"MistralForCausalLM", "mistral", .depth = 32, .kv_heads = 8},
    {"Phi3ForCausalLM", "phi3", .depth = 32, .is_stored_fused = true},
    {"Qwen2ForCausalLM", "qwen2", .depth = 32, .kv_heads = 32, .qkv_bias = true},
    {"Qwen3ForCausalLM", "qwen3", .depth = 32, .kv_heads = 32, .head_dim = 128},
    {"Qwen3VLTextModel", "qwen3_vl_text", .depth = 32, .kv_heads = 32, .head_dim = 128},
    {"GemmaForCausalLM", "gemma", .depth = 28, .kv_heads = 16, .head_dim = 256, .ties_head = true},
    {"Gemma2ForCausalLM", "gemma2", .depth = 26, .kv_heads = 4, .head_dim = 256, .ties_head = true},
    {"Gemma3ForCausalLM", "gemma3_text", .depth = 26, .kv_heads = 4, .head_dim = 256, .ties_head = true},
    {"MixtralForCausalLM", "mixtral", .depth = 32, .kv_heads = 8, .mixture = &MIXTRAL},
    {"Qwen3MoeForCausalLM", "qwen3_moe", .depth = 24, .kv_heads = 4, .mixture = &QWEN},
    {"Qwen3VLMoeTextModel", "qwen3_vl_moe_text", .depth = 24, .kv_heads = 16, .mixture = &QWEN},
    {"DeepseekV2ForCausalLM", "deepseek_v2", .depth = 32, .has_latent_attention = true, .mixture = &DEEPSEEK},
    {"DeepseekV3ForCausalLM", "deepseek_v3", .depth = 61, .has_latent_attention = true, .mixture = &DEEPSEEK},
    {"KimiK2ForCausalLM", "kimi_k2", .depth = 61, .has_latent_attention = true, .mixture = &DEEPSEEK},
    {"GptOssForCausalLM", "gpt_oss", 36, 8, 64, .attention_bias = true, .mixture = &GPT_OSS},
    {"Llama4ForCausalLM", "llama4_text", 48, 8, 128, .feed_forward = "feed_forward", .mixture = &LLAMA4},
};

// NULL if it has none.
static const char *architecture_name(const json_t *config) {
    const char *name = json_string_value(json_array_get(json_object_get(config, "architectures"), 0));
    return name ? name : json_string_value(json_object_get(config, "model_type"));
}

static gemm_jit_status find_architecture(const json_t *config, const architecture **found) {
    const char *name = architecture_name(config);
    if (!name)
        return GJ_INVALID("it is not a Hugging Face config.json: it has neither `architectures` nor `model_type`");
    char known[256] = "";
    for (size_t i = 0; i < GJ_COUNT(architectures); i++) {
        *found = &architectures[i];
        if (strcmp(name, architectures[i].name) == 0 || strcmp(name, architectures[i].model_type) == 0)
            return GEMM_JIT_OK;
        gj_append(known, sizeof known, " %s", architectures[i].model_type);
    }
    return GJ_INVALID("the architecture '%.64s' is not understood; these types are:%s. "
                      "For any other, give the model's folder, or use gemm_jit.torch.problems",
                      name, known);
}

const json_t *gj_nested_language_config(const json_t *config) {
    static const char *const members[] = {"text_config", "llm_config", "language_config"};
    for (size_t i = 0; i < GJ_COUNT(members); i++)
        if (json_is_object(gj_member(config, members[i])))
            return gj_member(config, members[i]);
    return NULL;
}

static gemm_jit_status find_language_model(const json_t *config, model *m) {
    const json_t *nested = gj_nested_language_config(config);
    m->config = config;
    gemm_jit_status status = find_architecture(config, &m->architecture);
    if (!status || !architecture_name(config) || !architecture_name(nested))
        return status;
    m->config = nested;
    if (find_architecture(nested, &m->architecture))
        return GJ_INVALID("in the language model of '%.64s', %s", architecture_name(config), gemm_jit_last_error());
    return GEMM_JIT_OK;
}

static gemm_jit_status check_sizes(const gj_layer *layer) {
    int64_t n = gj_fused_n(layer);
    if (n < 1 || layer->k < 1 || gj_max(n, layer->k) > GJ_MAX_SIZE)
        return GJ_INVALID("the layer %s would be %" PRId64 " by %" PRId64, layer->name, n, layer->k);
    return GEMM_JIT_OK;
}

gemm_jit_status gj_layers_of(const json_t *config, int64_t shards, gj_layers *layers) {
    model m = {.shards = shards, .layers = layers};
    GJ_TRY(find_language_model(config, &m));
    *layers = (gj_layers){.model_type = m.architecture->model_type, .config = m.config};
    m.hidden = member(&m, "hidden_size", REQUIRED);
    layers->ties_head = flag(&m, "tie_word_embeddings", m.architecture->ties_head);
    layers->depth = member(&m, "num_hidden_layers", m.architecture->depth);
    if (layers->depth > GJ_MOST_BLOCKS)
        return GJ_INVALID("num_hidden_layers is above the limit of %d", GJ_MOST_BLOCKS);
    add_blocks(&m);
    int64_t vocabulary = gj_ceil_div(member(&m, "vocab_size", REQUIRED), shards);
    add(&m, (gj_layer){"head", GJ_AFTER_THE_BLOCKS, .k = m.hidden, .parts = {{"head", "lm_head", vocabulary, false}}});
    for (size_t i = 0; i < layers->count && !m.status; i++)
        GJ_TRY(check_sizes(&layers->items[i]));
    return m.status;
}
