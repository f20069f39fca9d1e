// `list`, `pin`, `unpin` and `forget`: looking after a database's winners.
#include <inttypes.h>
#include <string.h>

#include "core/problem/problem_text.h"
#include "tools/cli/db_session.h"
#include "tools/cli/output.h"
#include "tools/cli/settings.h"
#include "tools/export/export.h"

static void print_winners(cli_db_session *session) {
    if (session->request->given[CLI_JSON]) {
        gj_export_json(&session->catalogue, stdout);
        return;
    }
    for (size_t i = 0; i < session->catalogue.count; i++) {
        const gj_winner_row *winner_row = &session->catalogue.items[i];
        const gj_machine *machine = &winner_row->machine;
        gj_range range = gj_range_of(winner_row->problem.m);
        if (i == 0 || !gj_same_machine(machine, &winner_row[-1].machine))
            printf("%s, %s, sms=%d\n", *machine->name ? machine->name : "any device", machine->target, machine->sms);
        printf("  %-11s %5" PRId64 "-%-5" PRId64 " %10.2f us  %s: %s\n",
               gj_winner_state(&session->builder.staleness, winner_row), range.low, range.high,
               winner_row->winner.timing.microseconds, gj_problem_format(&winner_row->problem).text,
               winner_row->winner.variant);
    }
}

static gemm_jit_status list_at(cli_db_session *session) {
    GJ_TRY(cli_list_winners(session));
    print_winners(session);
    return GEMM_JIT_OK;
}

typedef struct selection {
    gj_problem key;
    bool every_m;
    gemm_jit_backend backend;
} selection;

static bool is_selected(void *user, const gj_winner_row *winner_row) {
    const selection *s = user;
    gj_problem key = gj_problem_key(&winner_row->problem);
    key.m = s->every_m ? s->key.m : key.m;
    return memcmp(&key, &s->key, sizeof key) == 0 &&
           (!s->backend || s->backend == gj_backend_of_target(winner_row->machine.target));
}

// Fills the catalogue with the winners of the request's problem.
static gemm_jit_status select_winners(cli_db_session *session) {
    selection s = {gj_problem_key(&session->request->problem), session->request->given[CLI_EVERY_M],
                   GEMM_JIT_BACKEND_DEFAULT};
    GJ_TRY(cli_read_backend(session->request, &s.backend));
    GJ_TRY(cli_list_winners(session));
    gj_catalogue_filter(&session->catalogue, is_selected, &s);
    return GEMM_JIT_OK;
}

static gemm_jit_status require_some(const cli_db_session *session) {
    if (session->catalogue.count == 0)
        return GJ_FAIL(CLI_FAILED, "%s has no winner for %s; `gemm-jit list` shows those that it has",
                       gj_store_path(session->store), gj_problem_format(&session->request->problem).text);
    return GEMM_JIT_OK;
}

static gemm_jit_status set_pins(cli_db_session *session, bool pinned) {
    gj_merge_counts counts;
    GJ_TRY(require_some(session));
    for (size_t i = 0; i < session->catalogue.count; i++)
        session->catalogue.items[i].winner.pinned = pinned;
    GJ_TRY(gj_builder_deliver(&session->builder, &session->catalogue, session->store, NULL, &counts));
    print_winners(session);
    return GEMM_JIT_OK;
}

// It replaces the winners that there are, or else becomes the first one of this machine's device.
static gemm_jit_status impose(cli_db_session *session, const char *variant) {
    gj_catalogue *catalogue = &session->catalogue;
    if (!*variant || strlen(variant) >= sizeof(gj_variant))
        return GJ_INVALID("--variant is '%s', which is no variant", variant);
    if (catalogue->count == 0) {
        gj_winner_row first = {.problem = session->request->problem};
        GJ_TRY(cli_choose_machine(session->request, session->builder.tuner.threads, &first.machine));
        GJ_TRY(gj_catalogue_add(catalogue, &first));
    }
    for (size_t i = 0; i < catalogue->count; i++) {
        gj_winner_row *winner_row = &catalogue->items[i];
        winner_row->winner = (gj_winner){.m = winner_row->problem.m, .recipe = winner_row->winner.recipe};
        memcpy(winner_row->winner.variant, variant, strlen(variant) + 1);
        GJ_TRY(gj_builder_add(&session->builder, winner_row));
        if (gj_winner_is_unproven(&winner_row->winner))
            return GJ_INVALID("%s is of an unproven main loop, which applications run only as a sweep's winner: sweep "
                              "the problem, and pin it without --variant",
                              winner_row->winner.variant);
    }
    return GEMM_JIT_OK;
}

static gemm_jit_status pin_at(cli_db_session *session) {
    const char *variant = session->request->given[CLI_VARIANT];
    GJ_TRY(select_winners(session));
    GJ_TRY(variant ? impose(session, variant) : GEMM_JIT_OK);
    return set_pins(session, true);
}

static gemm_jit_status unpin_at(cli_db_session *session) {
    GJ_TRY(select_winners(session));
    return set_pins(session, false);
}

static gemm_jit_status forget_at(cli_db_session *session) {
    GJ_TRY(select_winners(session));
    GJ_TRY(require_some(session));
    GJ_TRY(gj_store_forget(session->store, &session->catalogue));
    print_winners(session);
    return GEMM_JIT_OK;
}

static gemm_jit_status list(const cli_request *request) {
    return cli_with_db_session(request, CLI_EXISTING, list_at, NULL);
}

static gemm_jit_status pin(const cli_request *request) {
    return cli_with_db_session(request, request->given[CLI_VARIANT] ? CLI_MAY_CREATE : CLI_EXISTING, pin_at, NULL);
}

static gemm_jit_status unpin(const cli_request *request) {
    return cli_with_db_session(request, CLI_EXISTING, unpin_at, NULL);
}

static gemm_jit_status forget(const cli_request *request) {
    return cli_with_db_session(request, CLI_EXISTING, forget_at, NULL);
}

#define LISTING (CLI_BIT(CLI_DB) | CLI_BIT(CLI_TARGET) | CLI_BIT(CLI_JSON))
#define SELECTING (LISTING | CLI_BIT(CLI_EVERY_M))

const cli_command cli_list = {"list", "Lists the stored winners.", CLI_NO_OPERAND, LISTING, list};
const cli_command cli_pin = {"pin", "Keeps a problem's winner, or a variant of your choice, whatever tuning finds.",
                             CLI_PROBLEM, SELECTING | CLI_BIT(CLI_BACKEND) | CLI_BIT(CLI_VARIANT), pin};
const cli_command cli_unpin = {"unpin", "Lets tuning replace a problem's winner again.", CLI_PROBLEM, SELECTING, unpin};
const cli_command cli_forget = {"forget", "Removes a problem's winner, with its measurements and faults.", CLI_PROBLEM,
                                SELECTING, forget};
