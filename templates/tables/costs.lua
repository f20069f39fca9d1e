--- The GPU cost model's constants. Times are in microseconds, and rates in bytes a microsecond.
--- benchmarks/fit_costs.lua fitted them together to timings on an H100, so no one of them is a measurement.
return {
    launch = 1.77,
    overlapped_launch = 0.84,
    crowding = 1.2,
    cta_turnover = 2.44,
    team_latency = 0.452,
    overlap_power = 3.33,

    sm_fetch_rate = 2.28e+05,
    fetch_latency = 0.827,
    l2_rate = 4.8e+04, -- for each SM
    multicast_load = 0.571,
    straddling_multicast = 0.617,
    straddling_load = 1.2,
    merging_sms = 8.02,
    least_unmerged = 0.125,
    neighbour_merging = 0.45,
    memory_efficiency = 0.999,
    cached_bytes = 8.33e+07,
    a_misses = 1.06,
    d_misses = 0.13,
    unshared_misses = 1.57,
    energy_of_math = 0.0176,
    energy_of_l2 = 0.0283,

    cluster_latency = 0.514,
    cluster_rate = 1.4e+04,
    last_latency = 0.965,
    last_piece_latency = 0.245,
    last_rate = 6.35e+04,
    partials_rate = 7.23e+06,
    wave_latency = 0.676,
    wave_piece_latency = 0.0469,
    wave_rate = 1.88e+06,

    hopper_math = 0.812,
    hopper_narrow_instruction = 5.64,
    hopper_shared_rate = 3.17e+05,
    hopper_step_latency = 0.00391,
    hopper_lone_consumer = 0.0111,
    hopper_tile_latency = 0.294,
    hopper_direct_rate = 3.35e+03, -- elements a microsecond, as are the next three
    hopper_scattered_rate = 3.01e+03,
    hopper_staged_rate = 1.73e+04,
    hopper_unaligned_rate = 8.28e+03,
    hopper_short_rows = 12.9,
    hopper_hidden_store = 0.427,
    hopper_held_store = 0.601,
    realign_latency = 1.27,
    realign_efficiency = 0.93,

    unpack_rate = 6e+04, -- weights a microsecond
    hopper_unpack_latency = 0.0148,
    hopper_promotion_rate = 1.71e+05, -- sums a microsecond
    hopper_promotion_latency = 0.0388,

    warp_math = 2.9,
    tiled_shared_rate = 1.62e+05,
    tiled_step_latency = 0.0758,
    tiled_unaligned_latency = 0.525,
    tiled_tile_latency = 0.76,
    skinny_fetch_rate = 5.55e+04,
    skinny_gather_rate = 1e+04,
    skinny_tile_latency = 1.28,
}
