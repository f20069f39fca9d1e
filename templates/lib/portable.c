// What lets the checker and the packer be written once, in what C, CUDA and HIP have in common. Each defines a
// `struct Request`, which all its kernels take.
typedef unsigned char uint8;
typedef unsigned short uint16;
typedef unsigned int uint32;
typedef long long int64;
typedef unsigned long long uint64;

@ if target.language then
@     include(target.language)
@ end
@ if target.kind == "gpu" then
#define FUNCTION static __device__ __forceinline__
#define KERNEL(name) extern "C" __global__ void name(const __grid_constant__ struct Request request)
#define STATIC_ASSERT static_assert
#define REQUEST (&request)
#define BLOCK ((int64)blockIdx.x)
#define BLOCKS ((int64)gridDim.x)
#define THREAD ((int64)threadIdx.x)
#define THREADS ((int64)blockDim.x)
@ else
#define FUNCTION static inline
#define KERNEL(name) void name(const struct Request *request, int64 block, int64 blocks, void *shared)
#define STATIC_ASSERT _Static_assert
#define REQUEST request
#define BLOCK block
#define BLOCKS blocks
#define THREAD 0
#define THREADS 1
double erf(double), erfc(double), exp(double), log(double), sqrt(double), tanh(double), sin(double), cos(double);
@ end
#define FOR_EACH(i, count) for (int64 i = BLOCK * THREADS + THREAD; i < (count); i += BLOCKS * THREADS)

// As gj_packed_layout.
struct PackedLayout {
    int64 channels, depth, group_size, scales, order, bytes;
};

union Double {
    double value;
    uint64 bits;
};

FUNCTION double from_bits(uint64 bits) {
    union Double number;
    number.bits = bits;
    return number.value;
}

FUNCTION double power_of_two(int exponent) {
    return from_bits((uint64)(exponent + 1023) << 52);
}

FUNCTION double size_of(double x) {
    return x < 0 ? -x : x;
}

// To nearest, ties to even.
FUNCTION double nearest_whole(double x) {
    return x + 0x1.8p52 - 0x1.8p52;
}
@ for _, type in ipairs(types) do
@     if type.name == "f64" then

FUNCTION double decode_f64(uint64 bits) {
    return from_bits(bits);
}

FUNCTION uint64 encode_f64(double x) {
    union Double number;
    number.value = x;
    return number.bits;
}
@     elseif type.specials then
@         local sign, fraction = type.bits - 1, type.fraction_bits
@         local infinity = ((1 << type.exponent_bits) - 1) << fraction

FUNCTION double decode_${type.name}(uint32 bits) {
    const uint32 body = bits & ${(1 << sign) - 1}u, exponent = body >> ${fraction}, low = body & ${(1 << fraction) - 1};
    double size = (exponent ? low + ${1 << fraction} : 2 * low) * power_of_two((int)exponent - ${type.bias + fraction});
@         if type.specials == "ieee" then
    if (body >= ${infinity}u)
        size = from_bits((uint64)0x7FF << 52 | (low != 0));
@         elseif type.specials ~= "none" then
    if (${type.specials == "top" and "body == 0x7F" or "bits == 0x80"})
        size = from_bits(~(uint64)0 >> 1);
@         end
    return bits >> ${sign} ? -size : size;
}

FUNCTION uint32 encode_${type.name}(double x) {
    union Double size;
    size.value = ${type.largest and "size_of(x) > " .. type.largest .. " ? " .. type.largest .. " : " or ""}size_of(x);
    const int lowest = ${1 - type.bias}, own = (int)(size.bits >> 52 & 0x7FF) - 1023;
    const int exponent = own < lowest ? lowest : own > 200 ? 200 : own;
    const double units = size.value * power_of_two(${fraction} - exponent);
    int64 body = ((int64)(exponent - lowest) << ${fraction}) + (int64)nearest_whole(units < 0x1p30 ? units : 0x1p30);
@         if not type.largest then
    body = x != x ? ${infinity + 1} : body < ${infinity} ? body : ${infinity};
@         end
    return (uint32)body | (uint32)(x < 0 && body > 0) << ${sign};
}
@     elseif type.name == "e8m0" then

FUNCTION double decode_e8m0(uint32 bits) {
    return bits == 255 ? from_bits(~(uint64)0 >> 1) : power_of_two((int)bits - 127);
}
@     elseif type.bits >= 8 then

FUNCTION double decode_${type.name}(uint32 bits) {
    return (${type.bits == 8 and "signed char" or "int"})bits;
}

FUNCTION uint32 encode_${type.name}(double x) {
@         if type.largest then
    x = x > ${type.largest} ? ${type.largest} : x < -${type.largest} ? -${type.largest} : x;
@         end
    return (uint32)(int64)nearest_whole(x);
}
@     end
@ end
