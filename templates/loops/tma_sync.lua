--- The `tma-sync` main loop, for Blackwell's desktop chips, which have TMA but neither wgmma nor tcgen05. It is
--- `hopper`'s kernel, in which each consumer warp loads its blocks from the stages and multiplies them with mma.sync.
local hopper = require("loops.hopper")
local jobs = require("problem.job")
local kernel = require("gpu.kernel")
local tma = require("loops.tma.pipeline")
local util = require("lib.util")

--- Multicast is slow on these chips, and LoRA's extra columns are wgmma's.
local shape = util.filter(hopper.shape, function(parameter)
    return parameter.name ~= "cluster" and parameter.name ~= "fuse"
end)

---@type Loop
return {
    name = "tma-sync",
    unproven = true,
    frame = kernel.FRAME,
    source = hopper.source,
    input_path = "tma",
    takes_adapter_steps = true,
    job_of = jobs.native,
    shape = shape,
    pipeline = hopper.pipeline,
    two_can_share_an_sm = hopper.two_can_share_an_sm,
    plan = hopper.plan,
    recipe = hopper.recipe,
    predict = hopper.predict,
    refuse = function(job, _)
        if not job.target.block_scaled_mma then
            return "tma-sync needs sm_120a or its family"
        end
        return job.problem.weights and "tma-sync takes no packed weights" or tma.refuse(job)
    end,
}
