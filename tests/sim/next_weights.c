// Prefetching the next call's weights, and a kernel's own. A simulated prefetch reads its line.
#include <sys/mman.h>
#include <unistd.h>

#include "tests/sim/products.h"
#include "tests/support/formats.h"
#include "tests/support/reference.h"

static const size_t RUNS = (6 << 20) / 2048, ROW_PAGES = 4;
static const char SPLIT[] = "hopper,swap=1,tile=16x64x64,cluster=1x1,scheduler=split-k,split=2,reduce=cluster,stages=3";
static const char MULTICAST[] = "hopper,swap=0,tile=64x64x64,cluster=1x2,scheduler=persistent,stages=2";

// The weights lie between pages that cannot be read. Returns how many of their own were.
static int pages_prefetched(const char *variant, size_t pages, size_t lacking) {
    size_t page = (size_t)getpagesize(), size = (pages + 2) * page;
    char *mapped = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    madvise(mapped, size, MADV_NOHUGEPAGE);
    assert_int_equal(mprotect(mapped + page, pages * page, PROT_READ), 0);
    test_product product = product_create(spec_plain(16, 200, 320, GEMM_JIT_BF16));
    product.args.next_weights = mapped + page + lacking;
    product.args.next_weights_size = pages * page - lacking;
    assert_ok(sim_multiply(&product.args, &(sim_run){"sm_90a", variant, 2, 2, 1, NULL, NULL, NULL, NULL, false}));
    assert_ok(product_check(&product));
    product_destroy(&product);

    int read = 0;
    for (size_t i = 1; i <= pages; i++) {
        unsigned char is_resident;
        assert_int_equal(mincore(mapped + i * page, page, &is_resident), 0);
        read += is_resident & 1;
    }
    munmap(mapped, size);
    return read;
}

TEST(small_weights_are_prefetched_whole_and_nothing_beside_them) {
    assert_int_equal(pages_prefetched(SPLIT, 5, 0), 5);
    assert_int_equal(pages_prefetched(MULTICAST, 5, 1000), 5);
}

TEST(so_are_they_by_a_kernel_whose_producer_gives_its_registers_away) {
    assert_int_equal(pages_prefetched("hopper,swap=0,tile=128x256x64,cluster=1x1,scheduler=persistent,stages=2", 5, 0),
                     5);
}

TEST(of_large_ones_only_some_megabytes_are) {
    assert_int_equal(pages_prefetched(SPLIT, RUNS * ROW_PAGES, 0), RUNS); // each run is in a page of its own
}

TEST(the_last_ctas_of_many_prefetch_them_all) {
    static const char MANY[] = "hopper,swap=1,tile=8x16x64,cluster=1x1,scheduler=split-k,split=2,reduce=last,stages=2";
    assert_int_equal(pages_prefetched(MANY, RUNS * ROW_PAGES, 0), RUNS);
}

TEST(warming_stays_within_packed_weights) {
    test_random random = {1};
    test_spec spec = spec_plain(8, 130, 640, GEMM_JIT_F16);
    format_apply(format_named("u4 per channel"), &random, &spec);
    spec.matrix[TEST_B].constant = spec.fenced = true;
    static const char WARM[] = "hopper,tile=8x128x256,scheduler=split-k,split=2,reduce=last,stages=4,warm=1";
    static const char PREFETCH[] = "prefetch_sector(units + unit);";
    assert_ok(sim_check_product(spec, &(sim_run){"sm_90a", WARM, 2, 2, 1, PREFETCH, PREFETCH, NULL, NULL, false}));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(small_weights_are_prefetched_whole_and_nothing_beside_them),
        cmocka_unit_test(so_are_they_by_a_kernel_whose_producer_gives_its_registers_away),
        cmocka_unit_test(of_large_ones_only_some_megabytes_are),
        cmocka_unit_test(the_last_ctas_of_many_prefetch_them_all),
        cmocka_unit_test(warming_stays_within_packed_weights),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
