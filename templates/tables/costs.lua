--- The GPU cost model's constants. Times are in microseconds, and rates in bytes a microsecond.
--- tools/benchmarks/fit_costs.lua fitted them together to timings on an H100, so no one of them is a measurement.
--- `straddling_boxes`, `drifting_misses` and the three after `memory_efficiency` were fitted with the others fixed.
--- The last four groups are estimates that no timing has been fitted to. Blackwell's loops borrow Hopper's constants.
return {
    launch = 1.57,
    overlapped_launch = 0.774,
    crowding = 1.2,
    cta_turnover = 2.44,
    team_latency = 0.202,
    overlap_power = 3.33,

    sm_fetch_rate = 1.77e+05,
    fetch_latency = 0.827,
    straddling_boxes = 2.8,
    l2_rate = 4.27e+04, -- for each SM
    multicast_load = 0.508,
    straddling_multicast = 0.629,
    straddling_load = 0.667,
    merging_sms = 16.5,
    least_unmerged = 0.0604,
    neighbour_merging = 0.265,
    memory_efficiency = 0.999,
    memory_idle_sms = 0.144,
    memory_short_runs = 0.0675,
    memory_repeated_loads = 0.054,
    cached_bytes = 1.25e+08,
    a_misses = 0.942,
    d_misses = 0.135,
    unshared_misses = 2.27,
    drifting_misses = 0.24, -- groups differ in their rows of tiles, so CTAs that share a B drift apart
    energy_of_math = 0.0143,
    energy_of_l2 = 0.0749,
    direct_store_rate = 2.39e+03, -- elements a microsecond

    cluster_latency = 0.449,
    cluster_rate = 1.63e+04,
    last_latency = 1.45,
    last_piece_latency = 0.245,
    last_rate = 6.45e+04,
    partials_rate = 1.19e+07,
    wave_latency = 1.09,
    wave_piece_latency = 0.0364,
    wave_rate = 2.74e+06,

    hopper_math = 0.812,
    hopper_narrow_instruction = 9.52,
    hopper_shared_rate = 2.5e+05,
    hopper_step_latency = 0.0067,
    hopper_shallow_ring = 0.022,
    hopper_lone_consumer = 0.00663,
    hopper_tile_latency = 0.143,
    hopper_scattered_rate = 2.05e+03, -- elements a microsecond, as are the next two
    hopper_staged_rate = 1.73e+04,
    hopper_unaligned_rate = 1.36e+04,
    hopper_wide_store = 3.32,
    hopper_short_rows = 35.7,
    hopper_hidden_store = 0.481,
    hopper_held_store = 0.801,
    realign_latency = 3.38,
    realign_efficiency = 0.93,

    dequantise_rate = 1.28e+05, -- weights a microsecond
    hopper_dequantise_step = 0.0352,
    hopper_dequantise_latency = 0.00406,
    hopper_promotion_rate = 3.86e+05, -- sums a microsecond
    hopper_column_scales = 5.19,
    hopper_promotion_step = 0.0164,
    hopper_promotion_latency = 0.014,
    hopper_scaling_latency = 0.00401,

    warp_math = 1.9,
    multistage_shared_rate = 1.82e+05,
    multistage_rework_rate = 1.28e+05,
    multistage_interference = 0.25,
    multistage_warp_step = 0.008,
    multistage_long_loop = 1.25,
    multistage_moving_sums = 1.5,
    multistage_step_latency = 0.0758,
    multistage_unaligned_latency = 0.42,
    multistage_tile_latency = 0.76,

    tma_sync_math = 1.3,
    tma_sync_store_rate = 1e+04, -- elements a microsecond

    transposed_math = 0.85, -- the share of f32's time that is left once its stages are transposed
    transposing = 6.5, -- an element, counted in multiply-adds
    hidden_vector_store = 0.25, -- the share of a store in vectors that ping-pong does not hide
    wide_input_latency = 0.8, -- of a batch of an epilogue's matrix, as is the next
    scattered_input_latency = 1.6,

    epilogue_call_rate = 5.5e+04, -- elements a microsecond, for an operator or a function, as are the next three
    other_matrix_rate = 1.1e+04, -- for an output beside D
    reducing_in_lanes_rate = 3e+04, -- along the instruction's rows
    reducing_across_lanes_rate = 1.5e+04, -- and down its columns, where most terms take a shuffle
}
