using sim::cluster_arrive, sim::cluster_wait;
using sim::cluster_rank, sim::in_peer, sim::mbarrier_init, sim::mbarrier_test, sim::mbarrier_wait;

DEVICE void cluster_sync() { sim::sync_cluster(); }
DEVICE void fence_mbarrier_init() {}
DEVICE void arrive(uint32 barrier) { sim::arrive(sim::own(barrier), 0); }
DEVICE void arrive_at_peer(uint32 peer_barrier) { sim::arrive(peer_barrier, 0); }
DEVICE void mbarrier_arrive_expect_tx(uint32 barrier, int bytes) { sim::arrive(sim::own(barrier), bytes); }
DEVICE void send_to_peer(uint32 to, const Fragment &fragment, uint32 barrier) {
    for (unsigned byte = 0; byte < sizeof fragment; byte += 16)
        sim::send(to + byte, reinterpret_cast<const char *>(&fragment) + byte, barrier);
}
