using sim::cluster_rank, sim::in_peer, sim::set_up_barrier, sim::wait_for_phase;

DEVICE void cluster_meet() { sim::sync_cluster(); }
DEVICE void fence_barrier_setup() {}
DEVICE void arrive(uint32 barrier) { sim::arrive(barrier, 0); }
DEVICE void arrive_at_peer(uint32 peer_barrier) { sim::arrive(peer_barrier, 0); }
DEVICE void arrive_expecting(uint32 barrier, int bytes) { sim::arrive(barrier, bytes); }
DEVICE void send_to_peer(uint32 to, const Fragment &fragment, uint32 barrier) {
    for (unsigned byte = 0; byte < sizeof fragment; byte += 16)
        sim::send(to + byte, reinterpret_cast<const char *>(&fragment) + byte, barrier);
}
