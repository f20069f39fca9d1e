// The epilogue of a tile on the CPU. A partial result of a reduction covers a tile's row, or CHUNK_ROWS of a column.
@ inputs("chunk", "problem")
@ local program = problem.epilogue
@ if #program.reductions > 0 then
@     include("epilogue/reducers.c")
@ end

enum { CHUNK_ROWS = ${chunk.rows} };

// At most CHUNK_ROWS rows.
DEVICE void finish_rows(const struct Params *p, int batch, int first_row, int first_column, int rows, int columns,
                        const Sum *sums, int pitch) {
@ for _, output in ipairs(program.reductions) do
    float ${output.name}[${output.columns and "TILE_N][CHUNK_ROWS" or "TILE_N"}];
@ end
    for (int r = 0; r < rows; r++, sums += pitch) {
        const int row = first_row + r;
        for (int i = 0; i < columns; i += SPAN) {
            struct Inputs in;
            for (int side = 0; side < SPAN; side++) {
                const int column = first_column + i + side;
                read_inputs(p, batch, row, column, sums[i + side], ${problem.lora and "expand(p, row, column)" or 0}, side, &in);
                in.row[side] = row;
                in.column[side] = column;
            }
            const struct Outputs out = evaluate(p, &in);
@ for _, output in ipairs(program.outputs) do
@     local name, fold = output.name, output.is_half and 2 or 1
            for (int side = 0; side < SPAN / ${fold}; side++)
@     if output.is_matrix then
                ${name}_at(p, batch, row, first_column)[i / ${fold} + side] = round_to_${name}(out.${name}[side]);
@     else
                ${name}[i / ${fold} + side]${output.columns and "[r]" or ""} = out.${name}[side];
@     end
@ end
        }
@ for _, output in ipairs(program.reductions) do
@     if not output.columns then
        *${output.name}_partial_at(p, batch, row, first_column / TILE_N) =
            reduce_${output.reducer}(${output.name}, columns / ${output.is_half and 2 or 1}, 0);
@     end
@ end
    }
@ for _, output in ipairs(program.reductions) do
@     local fold = output.is_half and 2 or 1
@     if output.columns then
    for (int i = 0; i < columns / ${fold}; i++)
        *${output.name}_partial_at(p, batch, first_column / ${fold} + i, first_row / CHUNK_ROWS) =
            reduce_${output.reducer}(${output.name}[i], rows, 0);
@     end
@ end
}
