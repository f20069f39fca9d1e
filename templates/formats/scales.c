// The scales of the inputs. A channel is a row of A or a column of B, and must lie inside its matrix.
@ if problem.a.converted_to or problem.b.converted_to then

DEVICE float nan_unless_finite(float tested, float value) {
    return tested * 0.0f + value;
}
@ end
@ for _, input in ipairs({ view.a, view.b }) do
@     local name, scale = input.name, input.scale
@     if scale then

@         if scale.block_channels then
@             local ld = "p->" .. name .. "_scale_ld"
// The first of a channel's, along k.
DEVICE const float *${name}_block_scales(const struct Params *p, int batch, int channel) {
    const int64 row = (uint32)channel / ${scale.block_channels};
    return p->${name}_scale + batch * p->${name}_scale_stride + row * ${scale.transposed and 1 or ld};
}

DEVICE const float *${name}_block_scale(const struct Params *p, int batch, int channel, int block) {
    return ${name}_block_scales(p, batch, channel) + min(block, p->k_blocks - 1) * ${scale.transposed and ld or 1};
}
@         else
DEVICE const float *${name}_scale_at(const struct Params *p, int batch, int channel) {
    int index = ${(scale.per == "row" or scale.derived) and "channel" or 0};
@             -- By the sign, because GCC 12 vectorises an index of `channel >= end` as 0 or -1.
@             for segment = 1, scale.segments - 1 do
    index += (uint32)(p->segment_${segment} - 1 - channel) >> 31;
@             end
    return p->${name}_scale + batch * p->${name}_scale_stride + index;
}

DEVICE float ${name}_scale_of(const struct Params *p, int batch, int channel) {
    return *${name}_scale_at(p, batch, channel);
}
@         end
@         if scale.dynamic then

// From the largest size in a channel. One of zeros gets 1, so that it stays zeros.
DEVICE float ${name}_dynamic_scale(float largest) {
    const float scale = largest / ${problem[name].converted_largest}.0f;
    return scale == 0.0f ? 1.0f : scale;
}
@         end
@         if problem[name].converted_to and not problem.microscales then

// Saturation would hide an infinity, so that becomes NaN.
DEVICE uint8 convert_${name}(float value, float scale) {
    return float_to_${problem[name].converted_to.name}(nan_unless_finite(value, value) / scale);
}
@         end
@     end
@ end
