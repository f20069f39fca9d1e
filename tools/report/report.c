#include "tools/report/report.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "tools/report/html.h"
#include "tools/report/results.h"
#include "tuner/unproven.h"

static gj_limits limits_of(const gj_template_set *templates, const gj_winner_row *winner_row,
                           gj_generator **generator) {
    gj_limits limits;
    bool known = gj_generator_reopen(templates, &winner_row->machine, &winner_row->problem, generator) == GEMM_JIT_OK &&
                 gj_generator_limits(*generator, &limits) == GEMM_JIT_OK;
    return known ? limits : (gj_limits){0};
}

// A geometric mean, and the ends, of the results that have a value.
static void write_figure(gj_results results, double (*value_of)(const gj_result *), const char *what, FILE *to) {
    double logs = 0, lowest = INFINITY, highest = 0;
    size_t count = 0;
    for (size_t i = 0; i < results.count; i++) {
        double value = value_of(&results.items[i]);
        if (value > 0) {
            logs += log(value);
            lowest = fmin(lowest, value);
            highest = fmax(highest, value);
            count++;
        }
    }
    if (count == 0)
        return;
    fprintf(to, "<div><b>%.2f&times;</b>the speed of ", exp(logs / (double)count));
    gj_html_text(to, what);
    fprintf(to, "<br><small>geometric mean of %zu, from %.2f to %.2f</small></div>\n", count, lowest, highest);
}

static void write_summary(gj_results results, FILE *to) {
    const gj_machine *machine = &results.items[0].winner_row->machine;
    const char *vendor = "";
    size_t provisional = 0;
    for (size_t i = 0; i < results.count; i++) {
        provisional += results.items[i].winner_row->winner.timing.provisional;
        vendor = *vendor ? vendor : results.items[i].comparison.vendor;
    }
    fputs("<h2>", to);
    gj_html_text(to, *machine->name ? machine->name : "Compiled ahead, for any device");
    fputs(" <small>", to);
    gj_html_text(to, machine->target);
    if (machine->sms)
        fprintf(to, ", %d SMs or threads", machine->sms);
    fprintf(to,
            "</small></h2>\n<div class=\"figures\">\n<div><b>%zu</b>winners<br><small>%zu provisional</small></div>\n",
            results.count, provisional);
    write_figure(results, gj_result_gain, "the untuned choice", to);
    write_figure(results, gj_result_vendor_lead, vendor, to);
    fputs("</div>\n", to);
}

static void write_advice(gj_results results, FILE *to) {
    const char *loop = "";
    size_t count = 0;
    for (size_t i = 0; i < results.count; i++) {
        count += *results.items[i].untried.text != '\0';
        loop = *loop ? loop : results.items[i].untried.text;
    }
    if (count == 0)
        return;
    fprintf(to, "<p>A sweep would help %zu of these. Applications use the <code>", count);
    gj_html_text(to, loop);
    fputs("</code> main loop only where <code>gemm-jit sweep</code> has verified it.</p>\n", to);
}

static void write_text_cell(const char *text, FILE *to) {
    fputs("<td class=\"text\">", to);
    gj_html_text(to, text);
    fputs("</td>", to);
}

static void write_number_cell(double value, FILE *to) {
    if (value > 0)
        fprintf(to, "<td>%.*f</td>", value < 0.1 ? 4 : value < 100 ? 2 : 0, value);
    else
        fputs("<td></td>", to);
}

static void write_row(const gj_result *result, FILE *to) {
    const gj_winner *winner = &result->winner_row->winner;
    gj_range range = gj_range_of(winner->m);
    double microseconds = winner->timing.microseconds;
    fputs("<tr>", to);
    write_text_cell(result->family, to);
    fprintf(to, "<td>%" PRId64 "</td><td>%" PRId64 "&ndash;%" PRId64 "</td>", winner->m, range.low, range.high);
    write_number_cell(microseconds, to);
    write_number_cell(gj_result_tflops(result), to);
    write_number_cell(microseconds > 0 ? gj_result_limit(result) / microseconds : 0, to);
    write_number_cell(gj_result_gain(result), to);
    write_number_cell(gj_result_vendor_lead(result), to);
    write_text_cell(result->state, to);
    write_text_cell(winner->variant, to);
    fputs("</tr>\n", to);
}

static void write_table(gj_results results, FILE *to) {
    static const struct {
        const char *title, *kind;
    } columns[] = {{"problem", "text"}, {"m", ""},           {"range", ""},        {"&micro;s", ""},
                   {"TFLOP/s", ""},     {"of roofline", ""}, {"over untuned", ""}, {"over vendor", ""},
                   {"state", "text"},   {"variant", "text"}};
    fputs("<div class=\"wide\"><table>\n<thead><tr>", to);
    for (size_t i = 0; i < GJ_COUNT(columns); i++)
        fprintf(to, "<th class=\"%s\"><button>%s</button></th>", columns[i].kind, columns[i].title);
    fputs("</tr></thead>\n<tbody>\n", to);
    for (size_t i = 0; i < results.count; i++)
        write_row(&results.items[i], to);
    fputs("</tbody></table></div>\n", to);
}

static void write_device(gj_results results, FILE *to) {
    bool any_timed = false;
    for (size_t i = 0; i < results.count; i++)
        any_timed |= gj_result_tflops(&results.items[i]) > 0;
    write_summary(results, to);
    write_advice(results, to);
    if (any_timed) {
        fputs("<h3>Roofline</h3>\n", to);
        gj_draw_roofline(results, to);
        fputs("<h3>Time against m</h3>\n", to);
        gj_draw_families(results, to);
    }
    fputs("<h3>Winners <small>A column's title sorts by it.</small></h3>\n", to);
    write_table(results, to);
}

static void free_results(gj_result *all) {
    for (gj_result *each = all; each->family; each++)
        free(each->family);
    free(all);
}

// They end at one that has no family. NULL if memory is out.
static gj_result *results_of(const gj_catalogue *catalogue, gj_store *store, gj_staleness *staleness) {
    gj_result *all = calloc(catalogue->count + 1, sizeof *all);
    gj_generator *generator = NULL;
    for (size_t i = 0; all && i < catalogue->count; i++) {
        const gj_winner_row *winner_row = &catalogue->items[i];
        all[i] = (gj_result){winner_row, .family = strdup(gj_problem_format_family(&winner_row->problem).text),
                             .state = gj_winner_state(staleness, winner_row)};
        if (!all[i].family) {
            free_results(all);
            all = NULL;
            break;
        }
        bool is_alike = i > 0 && gj_same_machine(&winner_row[-1].machine, &winner_row->machine) &&
                        strcmp(all[i - 1].family, all[i].family) == 0;
        all[i].limits = is_alike ? all[i - 1].limits : limits_of(staleness->templates, winner_row, &generator);
        if (!gj_winner_has_met_unproven(winner_row) || strcmp(all[i].state, "stale") == 0)
            all[i].untried = gj_unproven_loop(staleness, &winner_row->machine, &winner_row->problem);
        gj_store_find_comparison(store, winner_row, &all[i].comparison);
    }
    gj_generator_close(generator);
    return all;
}

gemm_jit_status gj_report_write(const gj_catalogue *catalogue, gj_store *store, gj_staleness *staleness, FILE *to) {
    gj_result *all = results_of(catalogue, store, staleness);
    if (!all)
        return GJ_FAIL_MEMORY();
    gj_html_begin(to, "gemm-jit: tuned kernels");
    fputs("<p>Times are the tuner's: on a GPU, with cold weights and mostly behind a small kernel, whose time they "
          "include. The untuned choice is the cost model's first, timed in the same final. Leads over the vendor's "
          "library are over its default choice, or after <code>gemm-jit bench</code> over its best.</p>\n",
          to);
    for (size_t first = 0, end = 0; first < catalogue->count; first = end) {
        while (end < catalogue->count &&
               gj_same_machine(&all[first].winner_row->machine, &all[end].winner_row->machine))
            end++;
        write_device((gj_results){all + first, end - first}, to);
    }
    gj_html_end(to);
    free_results(all);
    return gj_store_status(store);
}
