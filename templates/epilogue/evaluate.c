// The epilogue program, for one element or one pair of them, in C that every target takes. A row and a column must lie
// inside the product. Of a grouped product `batch` is the group, since only what differs by group has a stride.
@ inputs("expanding", "problem", "view")
@ local program = problem.epilogue
@ local in_floats, wraps = program.type.name == "f32", program.type.name == "i32"
@ local function value_type(operand)
@     return in_floats and operand.dtype.name == "i32" and "int" or "Result"
@ end
typedef ${wraps and "uint32" or program.type.storage} Result;
enum { SPAN = ${program.span} };

DEVICE Result acc_of(const struct Params *p, int batch, int row, int column, Sum sum, Sum adapted) {
@ if in_floats then
@     if problem.split_into and view.a.scale then
    // The product of the two powers may be out of range where the result is not, so it is applied in halves.
    const uint32 exponents = bits_of(a_scale_of(p, batch, row)) + bits_of(b_scale_of(p, batch, column));
    const uint32 half = exponents >> 24 << 23;
    float acc = sum * float_of(half) * float_of(exponents - half) * p->alpha;
@     else
    float factor = p->alpha;
@         for _, input in ipairs({ view.a, view.b }) do
@             if input.scale and not input.scale.block_channels then
    factor *= ${input.name}_scale_of(p, batch, ${input.name == "a" and "row" or "column"});
@             end
@         end
    float acc = factor * sum;
@     end
@     if expanding then
    acc += p->alpha * adapted;
@     end
    return acc;
@ else
    return ${wraps and "(Result)(int)" or ""}p->alpha * sum;
@ end
}
@ for _, list in ipairs({ program.inputs, program.outputs }) do
@     for _, operand in ipairs(list) do
@         local name, type = operand.name, operand.dtype
@         local column = operand.columns == "n/2" and "(uint32)column / 2" or operand.columns and "column"
@         local index = operand.is_matrix and ("row * p->%s_ld + %s"):format(name, column) or column or operand.has_rows and "row"
@         index = operand.transposed and ("column * p->%s_ld + row"):format(name) or index or 0
@         local is_converted = in_floats and type.name ~= "i32"

DEVICE ${operand.is_output and "" or "const "}${type.storage} *${name}_at(const struct Params *p, int batch, int row, int column) {
    return p->${name} + (batch * p->${name}_stride + ${index});
}

@         if operand.is_output then
DEVICE ${wraps and "uint32" or type.storage} round_to_${name}(${value_type(operand)} x) {
    return ${is_converted and "float_to_" .. type.name .. "(x)" or "x"};
}
@         else
DEVICE ${value_type(operand)} widen_${name}(${type.storage} x) {
    return ${is_converted and type.name .. "_to_float(x)" or "x"};
}
@         end
@     end
@ end

// What has one value for a pair is read from the first of the two, and written to both.
struct Inputs {
    Result acc[SPAN];
    int row[SPAN], column[SPAN];
@ for _, input in ipairs(program.inputs) do
    ${value_type(input)} ${input.name}[SPAN];
@ end
};

struct Outputs {
@ for _, output in ipairs(program.outputs) do
    ${value_type(output)} ${output.name}[SPAN];
@ end
};

DEVICE void read_inputs(const struct Params *p, int batch, int row, int column, Sum sum, Sum adapted, int side,
                        struct Inputs *in) {
    in->acc[side] = acc_of(p, batch, row, column, sum, adapted);
@ for _, input in ipairs(program.inputs) do
    in->${input.name}[side] = widen_${input.name}(*${input.name}_at(p, batch, row, column));
@ end
}

@ local function type_of(step)
@     return step.is_integer and "int" or "Result"
@ end
@ local function literal(step)
@     local sign, size = step.name:match("(%-?)(.*)")
@     return sign .. (size == "inf" and "float_of(0x7F800000)" or size .. (step.is_integer and "" or size:find("[.e]") and "f" or ".0f"))
@ end
DEVICE struct Outputs evaluate(const struct Params *p, const struct Inputs *in) {
@ for _, step in ipairs(program.steps) do
@     if step.kind == "number" then
    const ${type_of(step)} ${step.variable} = ${literal(step)};
@     elseif step.kind == "built-in" and step.name == "beta" then
    const Result ${step.variable} = ${wraps and "(int)" or ""}p->beta;
@     elseif step.kind ~= "call" then
    const ${type_of(step)} ${step.variable} = in->${step.name}[${step.side}];
@     else
@         local row, in_integers = step.row, step.arguments[#step.arguments].is_integer
    ${type_of(step)} ${step.variable};
    {
@         for place, argument in ipairs(step.arguments) do
        const ${type_of(argument)} ${("xyzw"):sub(place, place)} = ${argument.variable};
@         end
@         if row.setup then
        ${row.setup}
@         end
        ${step.variable} = ${in_integers and row.integer ~= true and row.integer or row.kernel};
    }
@     end
@ end
    struct Outputs out;
@ for _, output in ipairs(program.outputs) do
@     for place, value in ipairs(output.values) do
    out.${output.name}[${place - 1}] = ${value.variable};
@     end
@ end
    return out;
}
