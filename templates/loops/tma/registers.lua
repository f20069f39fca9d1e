--- The registers of a warp-specialised CTA, for each thread.
return {
    SPARE = 40, -- that a warp needs beside its sums
    --- By the number of warpgroups that hold sums: what they have once the producer's has given its own away.
    ---@type table<integer, { producer: integer, consumer: integer }>
    REDISTRIBUTED = { [2] = { producer = 40, consumer = 232 }, [3] = { producer = 56, consumer = 152 } },
}
