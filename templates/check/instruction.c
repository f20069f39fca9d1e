@ -- Statements of expect_acc(). They widen `slack` by what the matrix instruction's row in tables/instructions.lua says
@ -- that it loses. For an instruction that only rounds, there are none.
@ local builtins = view.instruction and view.instruction.builtins or {}
@ local function builtin_for(lhs, rhs)
@     return lhs and builtins[lhs.name .. " " .. rhs.name] or {}
@ end
@ local main, type = builtin_for(view.a.multiplied_as, view.b.multiplied_as), problem.a.dtype
@ local adapter = builtin_for(problem.lora and type, type)
@ if main.sum_error then
    slack += ${main.sum_error} * terms;
@ end
@ if main.flushes_below and not problem.microscales then -- which are widened to normal numbers
    // Scales are applied after the instruction. Those of blocks are in the values here, and are at most 2.
    const double least = ${main.flushes_below} * ${problem.block_scaled and 2 or 1};
    const double a_scale = r->k ? channel_scale_a(r, batch, row) : 1;
    const double b_scale = r->k ? channel_scale_b(r, batch, column) : 1;
    for (int64 place = 0; place < r->k; place++) {
        const double a = size_of(value_of_a(r, batch, row, k_at(r, place), a_scale));
        const double b = size_of(value_of_b(r, batch, column, place, b_scale));
        slack += a < least * a_scale || b < least * b_scale ? size_of(r->alpha) * a * b : 0;
    }
@ end
@ if adapter.sum_error or adapter.flushes_below then
    // However little a shrunk row is off, it may then be rounded the other way.
    const double sum_error = ${adapter.sum_error or 0}, normal = ${adapter.flushes_below or 0};
    const struct Adapter own = adapter_of(r, row, column);
    for (int64 j = 0; j < own.rank; j++) {
        double shrunk = 0, doubt = 0;
        for (int64 k = 0; k < r->k; k++) {
            const double a = stored_a(r, 0, row, k);
            const double down = read_lora_down(r, index_in(&r->lora_down, own.slot, own.first_row + j, k));
            shrunk += own.scale * a * down;
            doubt += size_of(own.scale * a * down) * (size_of(a) < normal || size_of(down) < normal ? 1 : sum_error);
        }
        const double low = decode_${type.name}(encode_${type.name}(shrunk - doubt));
        const double high = decode_${type.name}(encode_${type.name}(shrunk + doubt));
        const double up = size_of(read_lora_up(r, index_in(&r->lora_up, own.slot, column, j)));
        const int may_flush = up < normal || (low < normal && high > -normal);
        slack += size_of(r->alpha) * up * (may_flush ? size_of(low) + size_of(high) : high - low);
    }
@ end
