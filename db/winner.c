#include "db/winner.h"

#include <string.h>

#include "core/recipe/recipe.h"

// A binary is only as sound as the recipe that launches it.
gj_hash gj_kernel_hash(const gj_hash *binary, const char *recipe) {
    gj_hash sum = *binary;
    gj_hash_add_text(&sum, recipe);
    return sum;
}

gj_hash gj_winner_checksum(const gj_winner *winner) {
    return winner->recipe ? gj_kernel_hash(&winner->binary, winner->recipe) : (gj_hash){""};
}

bool gj_winner_is_verified(const gj_winner *winner) {
    return strcmp(gj_winner_checksum(winner).text, winner->timing.kernel.text) == 0;
}

bool gj_winner_is_unproven(const gj_winner *winner) {
    return winner->recipe && gj_recipe_is_unproven(winner->recipe);
}

gj_winner_row gj_visited_row(const gj_machine *machine, const gj_problem *problem, const gj_winner *winner) {
    gj_winner_row row = {*problem, gj_machine_with_target(machine, winner->target), *winner};
    row.problem.m = winner->m;
    row.machine.sms = winner->sms;
    row.machine.memory_bytes_per_second = winner->memory_bytes_per_second;
    return row;
}
