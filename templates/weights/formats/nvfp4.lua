--- NVFP4: the values of MXFP4, with an E4M3 scale for each 16. Its global scale is that of every channel.
--- Those scales have so little range that they can also supply the values' bias, which saves a multiplication.
local util = require("lib.util")

---@type WeightFormat
return util.merge(require("weights.formats.mxfp4"), {
    name = "nvfp4",
    pair = "return place_e2m1<Pairs>(word, pair);",
    scalings = { "group16" },
    byte_scales = true,
})
