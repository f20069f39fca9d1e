// Any scheduler serves a grouped GEMM. It numbers as many tiles as there could be; the groups take them in turn,
// and those left over are skipped.
@ inputs("problem", "row_unit", "scheduler", "view")
@ include("fusion/groups/cursor.c")

@ if problem.route then
// With few slots, each has a row of tiles to itself.
DEVICE bool place_in_slot(const Params &p, int member, Tile &tile) {
    const int slot = uint32(tile.index) / p.tiles_n, below = member % TEAM_M * TILE_M;
    tile.batch = expert_of(&p, slot);
    tile.end_row = count_slots_before(&p, tile.batch, slot) + 1;
    tile.row = tile.end_row - 1 + below;
@     if row_unit then
    tile.height = 1;
@     end
    tile.column = ((tile.index - slot * p.tiles_n) * TEAM_N + member / TEAM_M) * TILE_N;
@     if problem.route == "dispatch" then
    tile.row_of_a = ${view.a.prepared and "tile.row" or "slot / TOP_K + below"};
@     end
    return tile.batch < p.group_count;
}

@ end
// Within a group, tiles go down bands of rows.
DEVICE bool place_in_group(const Params &p, GroupCursor &group, int member, Tile &tile) {
@ if problem.route then
    if (p.has_few_slots)
        return place_in_slot(p, member, tile);
@ end
    if (!seek_group(&p, &group, uint32(tile.index) / p.tiles_n, TEAM_M * TILE_M))
        return false;
    const auto [band, in_band] = divide(tile.index - group.first_tile * p.tiles_n, p.band_tiles);
    const uint32 top = band * p.band_rows.value, band_rows = min(p.band_rows.value, group.tile_rows - top);
    tile.batch = group.next - 1;
    tile.column = (in_band / band_rows * TEAM_N + member / TEAM_M) * TILE_N;
    const int above = (top + in_band % band_rows) * TEAM_M + member % TEAM_M;
@ if row_unit then
    // A tile's time goes with its height. All of a group's have the same, or those that share a B would drift apart.
    const uint32 rows = group.end - group.begin, unit_in_each = group.tile_rows * TEAM_M * ${row_unit};
    tile.height = (rows + unit_in_each - 1) / unit_in_each * ${row_unit};
    tile.row = group.begin + above * tile.height;
    tile.end_row = tile.row + min(tile.height, group.end - tile.row);
@ else
    tile.row = group.begin + above * TILE_M;
    tile.end_row = group.end;
@ end
@ if problem.route == "dispatch" then
    tile.row_of_a = tile.row;
@ end
    return true;
}

namespace ungrouped {
@ include(scheduler.source)
}
@ if not scheduler.whole_tiles then
using ungrouped::Pieces;
@ end

struct Scheduler : ungrouped::Scheduler {
    GroupCursor group = {};

    DEVICE explicit Scheduler(const Params &p) : ungrouped::Scheduler(p) {
        wait_for_previous_kernel(); // which may be writing the groups' ends
    }

    DEVICE bool next(const Params &p, Work &work) {
        while (ungrouped::Scheduler::next(p, work))
            if (place_in_group(p, group, team_member(), work.tile))
                return true;
        return false;
    }
};
