// The epilogue program on balls. Of a grouped product `batch` is the group, since only what differs by group has a stride.
@ include("check/balls.c")
@ local program, numbers, count = problem.epilogue, {}, 0
@ local function listed(pattern, arity)
@     local items = {}
@     for place = 1, arity do
@         items[place] = pattern:gsub("#", ("xyzw"):sub(place, place))
@     end
@     return table.concat(items, ", ")
@ end
@ for _, step in ipairs(program.steps) do
@     local row, arity = step.row, #step.arguments
@     if row and not numbers[row] then
@         count = count + 1
@         numbers[row] = count

FUNCTION double reference_${count}(${listed("double #", arity)}) {
    return ${row.reference};
}

FUNCTION struct Ball apply_${count}(${listed("struct Ball given_#", arity)}, int is_integer) {
    const double ${listed("# = given_#.value, d# = given_#.slack", arity)};
    const double value = reference_${count}(${listed("#", arity)});
@         if row.bound then
    const double moved = ${row.bound};
@         else
    const double moved = ${listed("d#", arity):gsub(",", " +")} == UNBOUNDED ? UNBOUNDED
        : spread(reference_${count}(${listed("# - d#", arity)}), value, reference_${count}(${listed("# + d#", arity)}));
@         end
    const double size = size_of(value) + moved;
    return ball(value, moved, is_integer ? 0 : ${row.rounds and "rounding_error(value, moved)" or row.error or 0});
}
@     end
@ end

struct Expected {
@ for _, output in ipairs(program.outputs) do
    struct Ball ${output.name}[${program.span}];
@ end
};

// For the span that begins at that column.
FUNCTION struct Expected expect(const struct Request *r, int64 batch, int64 row, int64 column) {
@ for _, step in ipairs(program.steps) do
@     local name, column, value = step.name, "column + " .. step.side, nil
@     column = problem.fields.gating == "halves" and ("column / 2 + %d * r->n / 2"):format(step.side) or column
@     if step.row then
@         value = "apply_" .. numbers[step.row] .. "("
@         for _, argument in ipairs(step.arguments) do
@             value = value .. argument.variable .. ", "
@         end
@         value = value .. (step.is_integer and "1)" or "0)")
@     elseif step.kind == "input" then
@         local input = program.named[name]
@         column = input.columns == "n/2" and "column / 2" or input.columns and column
@         local index = input.is_matrix and ("index_in(&r->%s, batch, row, %s)"):format(name, column)
@         index = index or ("batch * r->%s.batch_stride + %s"):format(name, column or input.has_rows and "row" or 0)
@         value = ("{read_%s(r, %s), 0}"):format(name, index)
@     elseif step.kind == "number" then
@         value = ("{(double)%s%s, 0}"):format(step.is_integer and "" or "(float)", (name:gsub("inf", "UNBOUNDED")))
@     else
@         local built_in = { acc = "expect_acc(r, batch, row, %s)", row = "{(double)row, 0}", column = "{(double)(%s), 0}" }
@         value = (built_in[name] or "{r->beta, rounding_error(r->beta, 0)}"):format(column)
@     end
    const struct Ball ${step.variable} = ${value};
@ end
    struct Expected out;
@ for _, output in ipairs(program.outputs) do
@     for place, value in ipairs(output.values) do
    out.${output.name}[${place - 1}] = ${value.variable};
@     end
@ end
    return out;
}
@ if problem.route == "combine" then

// A token's sum, of rows that have each been rounded.
FUNCTION struct Ball expect_d(const struct Request *r, int64 batch, int64 token, int64 column) {
@     local round = ("decode_%s(encode_%s(%%s))"):format(problem.d.dtype.name, problem.d.dtype.name)
    double sum = 0, moved = 0, magnitude = 0;
    for (int64 slot = token * TOP_K; slot < (token + 1) * TOP_K; slot++) {
        const int64 expert = id_of(r, slot);
        if (expert < 0 || expert >= EXPERTS)
            continue;
        const struct Ball own = expect(r, expert, row_of(r, expert, slot), column).d[0];
        const double weight = ${problem.operands.route_weights and "read_route_weights(r, slot)" or 1};
        const double value = ${round:format("own.value")};
        const double low = ${round:format("own.value - own.slack")}, high = ${round:format("own.value + own.slack")};
        sum += weight * value;
        moved += size_of(weight) * spread(low, value, high);
        magnitude += size_of(weight * value);
    }
    return ball(sum, moved, TOP_K * 0x1p-23 * (magnitude + moved));
}
@ end
@ for _, output in ipairs(problem.route == "combine" and {} or program.outputs) do

// An element before it is rounded or reduced. `column` counts pairs if it has a value for each.
FUNCTION struct Ball expect_${output.name}(const struct Request *r, int64 batch, int64 row, int64 column) {
    const int64 own = column * ${output.is_half and 2 or 1}, side = own % ${program.span};
    const struct Expected span = expect(r, ${problem.groups and "group_of(r, row)" or "batch"}, row, own - side);
    return side ? span.${output.name}[${program.span - 1}] : span.${output.name}[0];
}
@ end
