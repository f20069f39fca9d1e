--- Which types and scales go together. Each refusal says what would work.
local dtypes = require("tables.dtypes")
local refuse = require("lib.refuse")
local util = require("lib.util")

local M = {}

local HALVES, FLOATS = { "f16", "bf16" }, { "f16", "bf16", "f32" }
local PACKED_TYPES = { "u4", "i8", "e4m3" }
local PACKED_SCALINGS = { "row", "group16", "group32", "group64", "group128" }
local CONVERTING_SCALINGS = { "tensor", "row", "dynamic" }
local BYTE_SCALINGS = { "none", "tensor", "row", "segment", "1x128", "128x128" }
local MICROSCALED_TYPES = { mx = { "e4m3", "e5m2", "e2m1" }, nvfp4 = { "e2m1" } }

---@param list string[]
---@param name string
---@return boolean
local function has(list, name)
    return util.index_of(list, name) ~= nil
end

---@param name string
---@return boolean
local function is_fp8(name)
    return dtypes[name] ~= nil and dtypes[name].bits == 8 and dtypes[name].specials ~= nil
end

--- Whether B is packed weights, as core/problem/packing.h has it.
---@param fields table<string, any>
---@return boolean
function M.is_packed(fields)
    local narrow = dtypes[fields.b] ~= nil and dtypes[fields.b].bits <= 8
    return has(HALVES, fields.a) and narrow and fields["scale-a"] == "none" and fields.microscaling == "none"
end

--- The types of the two inputs once a 16-bit one has been converted to the other's.
---@param fields table<string, any>
---@return string a
---@return string b
function M.converted_types(fields)
    local function converted(own, other)
        return has(HALVES, own) and (is_fp8(other) or other == "i8" or other == "e2m1") and other or own
    end
    return converted(fields.a, fields.b), converted(fields.b, fields.a)
end

---@param fields table<string, any>
local function check_microscaled(fields)
    local types, a, b = MICROSCALED_TYPES[fields.microscaling], M.converted_types(fields)
    if not (has(types, a) and has(types, b) and dtypes[a].bits == dtypes[b].bits) then
        refuse.unsupported(
            "%s has no kernel for a=%s, b=%s. Both have the same width, and are among %s; "
            .. "or one is f16 or bf16, and is converted to the other's type",
            fields.microscaling,
            fields.a,
            fields.b,
            table.concat(types, " ")
        )
    elseif fields.rank ~= "0" or fields.route ~= "none" or fields["k-groups"] ~= "no" then
        refuse.unsupported("a microscaled product can have no LoRA, routing or groups along k")
    end
end

---@param fields table<string, any>
---@param target Target
local function check_inputs(fields, target)
    if fields.microscaling ~= "none" then
        return check_microscaled(fields)
    end
    local a, b = M.converted_types(fields)
    local same_family = a == b or (is_fp8(a) and is_fp8(b) and a:sub(5) == b:sub(5))
    if M.is_packed(fields) and has(PACKED_TYPES, fields.b) then
        return
    elseif M.is_packed(fields) or not (same_family and has(target.inputs, a) and has(target.inputs, b)) then
        refuse.unsupported(
            "%s has no kernel for a=%s, b=%s. a and b may be the same one of %s, or two FP8 types of one family; "
            .. "one of them may be f16 or bf16 with a scale, and is then converted to the other's 8 bits; "
            .. "or a may be f16 or bf16 and b packed weights of %s",
            target.name,
            fields.a,
            fields.b,
            table.concat(target.inputs, " "),
            table.concat(PACKED_TYPES, " ")
        )
    end
end

---@param fields table<string, any>
---@param name string
---@return string[] scalings that the input may have
local function scalings_of(fields, name)
    local a, b = M.converted_types(fields)
    local converted = name == "a" and a or b
    if M.is_packed(fields) then
        return name == "b" and PACKED_SCALINGS or { "none" }
    elseif fields.microscaling == "mx" then
        return { "none" }
    elseif converted ~= fields[name] then
        return util.concat(fields.microscaling == "nvfp4" and { "none" } or {}, CONVERTING_SCALINGS)
    elseif converted == "i8" or fields.microscaling == "nvfp4" then
        return { table.unpack(BYTE_SCALINGS, 1, 4) }
    end
    return is_fp8(converted) and BYTE_SCALINGS or { "none" }
end

---@param fields table<string, any>
local function check_scales(fields)
    local segmented = 0
    for _, name in ipairs({ "a", "b" }) do
        local given, allowed = fields["scale-" .. name], scalings_of(fields, name)
        if not has(allowed, given) then
            local message = "with a=%s and b=%s, %s's scale cannot be '%s'; it may be: %s"
            refuse.invalid(message, fields.a, fields.b, name, given, table.concat(allowed, " "))
        end
        segmented = segmented + (given == "segment" and 1 or 0)
    end
    if segmented ~= math.min(tonumber(fields.segments) or 0, 1) then
        refuse.invalid("segments is %s: it counts those of the one input whose scale is 'segment'", fields.segments)
    elseif fields["scale-d"] ~= "none" and not (fields["scale-d"] == "tensor" and is_fp8(fields.d)) then
        refuse.invalid("d is %s, with a scale of '%s': only an FP8 D has one, per tensor", fields.d, fields["scale-d"])
    end
end

---@param fields table<string, any>
local function check_packing(fields)
    local grouped = M.is_packed(fields) and fields["scale-b"] ~= "row"
    local act_order = fields["act-order"] == "yes"
    if fields["zero-points"] == "yes" and not (grouped and fields.b == "u4") then
        refuse.invalid("zero points are for packed u4 weights with groups")
    elseif fields["weight-format"] ~= "none" and not M.is_packed(fields) then
        refuse.invalid("a weight format is for packed weights")
    elseif (act_order and not grouped) or (fields["k-padding"] ~= "0" and not act_order) then
        refuse.invalid("act-order is for packed weights with groups, and k-padding for act-order")
    elseif M.is_packed(fields) and (fields.layout:sub(2) ~= "t" or fields["align-b"] ~= "16") then
        refuse.invalid("packed weights have a layout of their own: use the layout nt or tt, and no align-b")
    end
end

---@param fields table<string, any>
---@param target Target
local function check_outputs(fields, target)
    local exact = fields.d == "i32"
    local unscaled = fields["scale-a"] == "none" and fields["scale-b"] == "none"
    local addends = exact and { "none", "i32" } or util.concat({ "none" }, FLOATS)
    local suits = has(FLOATS, fields.d) or (is_fp8(fields.d) and has(target.inputs, fields.d))
    if fields.a == "f64" then
        addends, suits = { "none", "f64" }, fields.d == "f64" and fields.activation == "none"
    elseif exact then
        suits = fields.a == "i8" and fields.b == "i8" and unscaled and fields.activation == "none"
    end
    if not (suits and has(addends, fields.c) and has(addends, fields.bias)) then
        refuse.unsupported(
            "%s has no kernel for c=%s, d=%s, bias=%s. Each may be f16, bf16 or f32, and d also %s; "
            .. "or all may be i32, for i8 inputs with no scale and no activation; "
            .. "for f64 inputs, all are f64 and there is no activation",
            target.name,
            fields.c,
            fields.d,
            fields.bias,
            table.concat(util.filter(target.inputs, is_fp8), " ")
        )
    end
end

---@param fields table<string, any>
local function check_fusion(fields)
    local rank, segments = tonumber(fields.rank), tonumber(fields["lora-segments"])
    local converts_to_i8 = M.converted_types(fields) == "i8" and not M.is_packed(fields)
    if (rank > 0 or fields.groups ~= "0") and fields.batch ~= "1" then
        refuse.invalid("with LoRA or groups, batch must be 1")
    elseif fields.groups ~= "0" and (rank > 0 or fields["act-order"] == "yes") then
        refuse.unsupported("a grouped product can have neither LoRA nor act-order weights")
    elseif rank == 0 and (fields.adapters ~= "0" or segments > 0) then
        refuse.invalid("adapters and lora-segments need a rank")
    elseif rank > 256 or segments == 1 or segments > 8 or (rank > 0 and fields.k == 0) then
        refuse.invalid("LoRA takes a rank up to 256, from 2 to 8 segments or none, and a k above 0")
    elseif segments > 0 and fields.segments ~= "0" and tonumber(fields.segments) ~= segments then
        refuse.invalid("lora-segments must be as many as the scale's segments")
    elseif rank > 0 and (converts_to_i8 or not has(FLOATS, fields.a)) then
        refuse.unsupported(
            "LoRA needs an A of f16, bf16 or f32, which for FP8 weights the library converts; not a=%s with b=%s",
            fields.a,
            fields.b
        )
    elseif rank > 0 and fields.a == "f32" and fields.layout:sub(1, 1) == "t" then
        refuse.unsupported("LoRA in f32 needs an A that is stored by rows")
    end
end

---@param fields table<string, any>
local function check_gating(fields)
    if fields.gating ~= "none" and (fields.n % 2 ~= 0 or fields.d == "i32" or fields.d == "f64") then
        refuse.invalid("a gated product needs an even n, and a d other than i32 and f64")
    elseif fields.gating == "halves" and not has(FLOATS, fields.d) then
        refuse.unsupported("gating in halves needs a d of f16, bf16 or f32")
    end
end

---@param fields table<string, any>
local function check_routing(fields)
    local scale = fields["scale-a"]
    if fields.route == "none" then
        return
    elseif fields.layout:sub(1, 1) == "t" or fields["bias-per"] == "row" then
        refuse.unsupported("a routed product needs an A that is stored by rows, and no bias for each row")
    elseif fields.route == "dispatch" then
        if dtypes[fields.a].bits < 16 or not has({ "none", "tensor", "dynamic" }, scale) then
            refuse.unsupported("tokens are dispatched in 16 bits or more, with a scale that is per tensor or dynamic")
        end
    elseif not has(FLOATS, fields.d) or fields.c ~= "none" or fields.gating ~= "none" or fields.epilogue ~= "none" then
        refuse.unsupported("a product that combines has a d of f16, bf16 or f32, and no c, gating or epilogue program")
    end
end

---@param fields table<string, any>
---@param target Target
local function check_k_groups(fields, target)
    local types = target.kind == "gpu" and HALVES or util.concat(FLOATS, { "f64" })
    if fields["k-groups"] == "no" then
        return
    elseif fields.groups ~= "0" or fields.rank ~= "0" then
        refuse.invalid("a product that is grouped along k has neither groups of rows nor LoRA")
    elseif fields.layout ~= "tn" or fields.a ~= fields.b or not has(types, fields.a) then
        local message = "on %s, groups along k need the layout tn, and a and b of the same one of %s"
        refuse.unsupported(message, target.name, table.concat(types, " "))
    end
end

---@param fields table<string, any>
local function check_program(fields)
    if fields.epilogue == "none" then
        return
    elseif fields.a == "f64" or fields.d == "i32" then
        refuse.unsupported("an epilogue program computes in f32, so the product cannot be f64, nor D i32")
    end
    for _, name in ipairs({ "c", "bias", "activation", "gating", "scale-d" }) do
        if fields[name] ~= "none" then
            refuse.invalid("%s cannot go with an epilogue: write it in the program", name)
        end
    end
    if fields.pairs_columns and fields.n % 2 ~= 0 then
        refuse.invalid("an epilogue that pairs columns needs an even n")
    end
end

--- Raises an error unless some kernel serves these formats.
---@param fields table<string, any> the problem's text form
---@param target Target
function M.check(fields, target)
    check_inputs(fields, target)
    check_scales(fields)
    check_packing(fields)
    check_program(fields)
    check_outputs(fields, target)
    check_fusion(fields)
    check_gating(fields)
    check_routing(fields)
    check_k_groups(fields, target)
end

return M
