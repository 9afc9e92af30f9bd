// CLUE's bookkeeping: checking and ordering the hits, filling the grid, and turning links to
// labels.
#include "common/scan.cuh"
#include "grid.cuh"

HEP_SHARED constexpr uint32_t SCAN_BLOCK = 1024;
// The words of one vector.
HEP_SHARED constexpr uint32_t SCAN_ITEMS = 4;
HEP_SHARED constexpr uint32_t SCAN_TILE = SCAN_BLOCK * SCAN_ITEMS;
HEP_SHARED constexpr uint32_t LABEL_BLOCK = 1024;
// The most links that a thread follows before it shares how far it got.
constexpr uint32_t MAX_WALK = 16;

// What stops an attempt: a value out of range, or ranks that do not rise.
HEP_SHARED constexpr uint32_t BAD_VALUE = 1;
HEP_SHARED constexpr uint32_t OUT_OF_ORDER = 2;

// What the checks found; see `Report`. It starts as zeros.
HEP_SHARED struct Findings {
    uint32_t faults;
    uint32_t layer_bits;
    uint32_t ids_fall;
};

// Makes the pairs whose stable sort gives the row of each rank. Ids that rise need no place in it.
//
// Launch:   a thread per hit.
// Reads:    hits.layer, hits.detid.
// Writes:   keys[n], rows[n], every element.
// CPU twin: Hits::order.
extern "C" __global__ void __launch_bounds__(BLOCK)
    hgcal_order_keys(HitsView hits, uint32_t ids_fall, uint64_t* __restrict__ keys,
                     uint32_t* __restrict__ rows) {
    const uint32_t row = hep::global_thread();
    if (row >= hits.n) return;
    const uint64_t layer = uint32_t(hits.layer[row]) ^ 0x80000000u;
    keys[row] = ids_fall ? layer << 32 | id_of(hits, row) : layer;
    rows[row] = row;
}

__device__ __forceinline__ bool is_finite(float value) { return fabsf(value) <= 3.40282347e38f; }

__device__ __forceinline__ bool is_noise_level(float value) {
    return is_finite(value) & (value >= 0.0f);
}

// Whether there is nothing that GENERAL would look at.
__device__ __forceinline__ bool is_plain(const HitsView& hits, const Cuts& cuts) {
    return !hits.iphi && !hits.cut_noise && cuts.silicon.period.length == 0.0f;
}

// Twin of Hits::check_values.
template <bool GENERAL>
__device__ __forceinline__ bool is_usable(const HitsView& hits, const Cuts& cuts, uint32_t row) {
    const auto is_within_period = [](const PlaneCuts& plane, float v) {
        return (plane.period.length == 0.0f) | (fabsf(v) <= MAX_PERIODS * plane.period.length);
    };
    const float x = hits.x[row], y = hits.y[row];
    bool usable = is_finite(x) & is_finite(y) & is_finite(hits.z ? hits.z[row] : 0.0f) &
                  is_noise_level(sigma_of(hits, row)) &
                  (fabsf(hits.energy[row]) <= cuts.max_energy);
    if (hits.time) usable &= is_finite(hits.time[row]) & is_finite(hits.time_error[row]);
    if (!GENERAL) return usable;
    usable &= is_within_period(cuts.silicon, cuts.swaps_axes ? x : y);
    if (hits.cut_noise) usable &= is_noise_level(hits.cut_noise[row]);
    if (hits.iphi) {
        const uint32_t iphi = hits.iphi[row];
        usable &= iphi == 0 ? hits.ieta[row] == 0
                            : (iphi <= SECTORS) & is_finite(hits.eta[row]) &
                                  is_within_period(cuts.tiles, hits.phi[row]);
    }
    return usable;
}

// Looks first, because in a shuffled event every thread has something to say.
__device__ __forceinline__ void raise(uint32_t& flags, uint32_t bits) {
    if (bits != 0 && (bits & ~__ldcg(&flags)) != 0) atomicOr(&flags, bits);
}

// Returns the hit's place in its slot.
template <bool GENERAL>
__device__ __forceinline__ uint32_t count_hit(const HitsView& hits, const Cuts& cuts,
                                              const GridView& grid, uint32_t rank,
                                              Findings& findings) {
    const uint32_t row = row_of(hits, rank), last_row = rank == 0 ? row : row_of(hits, rank - 1);
    const Point point = point_of<GENERAL>(hits, cuts, rank, row);
    const int32_t last_layer = hits.layer[last_row];
    const bool id_rises = (rank == 0) | (id_of(hits, last_row) < id_of(hits, row));
    const bool usable = is_usable<GENERAL>(hits, cuts, row);
    const uint32_t slot = slot_of(grid, plane_of<GENERAL>(cuts, point), point);
    const uint32_t place =
        is_below_cut(hits, cuts, row) ? NO_CLUSTER : atomicAdd(&grid.starts[slot], 1u);
    if (!usable | !id_rises | (last_layer != point.layer)) {
        const bool in_order = last_layer == point.layer ? id_rises : last_layer < point.layer;
        raise(findings.faults, (usable ? 0 : BAD_VALUE) | (in_order ? 0 : OUT_OF_ORDER));
        raise(findings.layer_bits, last_layer ^ point.layer);
        raise(findings.ids_fall, !id_rises);
    }
    return place;
}

// Checks each hit, applies the energy cut, and counts the points of each slot.
//
// Launch:   a thread per rank.
// Reads:    hits.
// Writes:   grid.starts (counts) and findings, both zero at launch; places[n], each hit's place
//           within its slot or NO_CLUSTER.
// CPU twin: Hits::check_values, cpu::grid::Grid::new.
extern "C" __global__ void __launch_bounds__(BLOCK)
    hgcal_count(HitsView hits, Cuts cuts, GridView grid, uint32_t* __restrict__ places,
                Findings* findings) {
    const uint32_t rank = hep::global_thread();
    if (rank >= hits.n) return;
    if (is_plain(hits, cuts)) {
        places[rank] = count_hit<false>(hits, cuts, grid, rank, *findings);
    } else {
        places[rank] = count_hit<true>(hits, cuts, grid, rank, *findings);
    }
}

// Writes the sum of count(word) over the earlier words, for each of n words, and then the total.
template <typename Count>
__device__ __forceinline__ void scan_words(const uint32_t* words, uint32_t n, uint32_t* sums,
                                           uint64_t* state, Count count) {
    const uint32_t tile = hep::take_tile(state);
    const uint32_t first = tile * SCAN_TILE + threadIdx.x * SCAN_ITEMS;
    const uint4 own = first < n ? *reinterpret_cast<const uint4*>(words + first) : uint4{};
    const uint32_t one = count(own.x), two = one + count(own.y), three = two + count(own.z);
    const uint32_t all = three + count(own.w);
    uint32_t tile_total;
    uint32_t base = hep::block_exclusive_sum(all, tile_total);
    base += uint32_t(hep::sum_of_earlier_tiles(state, tile, tile_total));
    if (first >= n) return;
    *reinterpret_cast<uint4*>(sums + first) = {base, base + one, base + two, base + three};
    if (first + SCAN_ITEMS == n) sums[n] = base + all;
}

// Turns the slots' counts into their starts.
//
// Launch:   a block of SCAN_BLOCK threads per SCAN_TILE slots.
// Reads:    grid.starts[n_slots]; state[1 + blocks], zero at launch.
// Writes:   grid.starts[n_slots + 1], state.
// Assumes:  grid.starts is aligned to 16 bytes.
// CPU twin: cpu::grid::Grid::new.
extern "C" __global__ void __launch_bounds__(SCAN_BLOCK)
    hgcal_scan_slots(GridView grid, uint64_t* state) {
    scan_words(grid.starts, grid.n_slots, grid.starts, state, [](uint32_t count) { return count; });
}

// Moves each hit that takes part into its slot.
//
// Launch:   a thread per rank.
// Reads:    hits, grid.starts, places[n].
// Writes:   grid.points; for hits below the cut, the last three columns of labels.
// CPU twin: cpu::grid::Grid::new.
extern "C" __global__ void __launch_bounds__(BLOCK)
    hgcal_scatter(HitsView hits, Cuts cuts, GridView grid, const uint32_t* __restrict__ places,
                  LabelsView labels) {
    const uint32_t rank = hep::global_thread();
    if (rank >= hits.n) return;
    const uint32_t row = row_of(hits, rank), place = places[rank];
    Point point;
    uint32_t slot;
    if (is_plain(hits, cuts)) {
        point = point_of<false>(hits, cuts, rank, row);
        slot = slot_of(grid, cuts.silicon, point);
    } else {
        point = point_of<true>(hits, cuts, rank, row);
        slot = slot_of(grid, plane_of<true>(cuts, point), point);
    }
    const uint32_t start = grid.starts[slot];
    if (place != NO_CLUSTER) {
        grid.points[start + place] = point;
        return;
    }
    labels.rho[row] = 0.0f;
    if (labels.delta) {
        labels.nearest_higher[row] = -1;
        labels.delta[row] = __uint_as_float(0x7f800000u);
    }
}

// Counts the seeds before each word of seed_bits.
//
// Launch:   a block of SCAN_BLOCK threads per SCAN_TILE words.
// Reads:    seed_bits[n_words]; state[1 + blocks], zero at launch.
// Writes:   seeds_before[n_words + 1], state.
// Assumes:  n_words is a multiple of SCAN_ITEMS, and both arrays are aligned to 16 bytes.
// CPU twin: the running count in cpu::layer::LayerLabels::fill.
extern "C" __global__ void __launch_bounds__(SCAN_BLOCK)
    hgcal_scan_seeds(const uint32_t* seed_bits, uint32_t n_words, uint32_t* seeds_before,
                     uint64_t* state) {
    scan_words(seed_bits, n_words, seeds_before, state, [](uint32_t bits) { return __popc(bits); });
}

// Gives each hit the number of the seed at the top of its chain, counting from *first_cluster.
//
// A thread that has not reached the top shortens its own link, and comes back to it. Any value that
// a link has held leads to the same top, so threads need not wait for one another, and a chain
// takes a number of rounds that grows with the logarithm of its length.
//
// Launch:   any number of blocks of LABEL_BLOCK threads. Each takes consecutive ranks, whose links
//           stay in its cache. Long chains are quick only if all blocks run at once.
// Reads:    links[n], seed_bits, seeds_before[n_words + 1], findings, n_points; first_cluster, or
//           null for 0.
// Writes:   labels.cluster, labels.is_seed, every element, as noise if there are faults; links;
//           n_clusters, with the earlier ones; report, but for long_lists.
// CPU twin: cpu::layer::resolve_followers.
extern "C" __global__ void __launch_bounds__(LABEL_BLOCK)
    hgcal_label(HitsView hits, uint32_t* links, const uint32_t* __restrict__ seed_bits,
                const uint32_t* __restrict__ seeds_before, uint32_t n_words,
                const Findings* __restrict__ findings, const uint32_t* __restrict__ n_points,
                const uint32_t* __restrict__ first_cluster, uint32_t* __restrict__ n_clusters,
                LabelsView labels, Report* report) {
    const uint32_t first = first_cluster ? *first_cluster : 0, faults = findings->faults;
    if (hep::global_thread() == 0) {
        report->n_clusters = *n_clusters = first + seeds_before[n_words];
        report->n_points = *n_points;
        report->faults = faults;
        if (faults) {
            report->layer_bits = findings->layer_bits;
            report->ids_fall = findings->ids_fall;
        }
    }
    const uint32_t n = hits.n, share = (n - 1) / (gridDim.x * hep::WARP) * hep::WARP + hep::WARP;
    const uint32_t begin = blockIdx.x * share + threadIdx.x, end = min(n, (blockIdx.x + 1) * share);
    // Returns whether it reached the top of all the thread's chains.
    const auto label_all = [&](auto load) {
        bool is_finished = true;
#pragma unroll 1
        for (uint32_t rank = begin; rank < end; rank += blockDim.x) {
            const uint32_t link = load(links + rank);
            uint32_t top = faults ? NO_CLUSTER : link;
#pragma unroll 1
            for (uint32_t step = 0; step < MAX_WALK && top < ROOT; ++step) top = load(links + top);
            int32_t cluster = NOISE;
            if (top < ROOT) {
                __stcg(links + rank, top);
                is_finished = false;
            } else if (top != NO_CLUSTER) {
                const uint32_t word = (top - ROOT) / 32, below = (1u << top % 32) - 1;
                cluster = first + seeds_before[word] + __popc(seed_bits[word] & below);
            }
            const uint32_t row = row_of(hits, rank);
            labels.cluster[row] = cluster;
            labels.is_seed[row] = link == (ROOT | rank);
        }
        return is_finished;
    };
    if (label_all([](const uint32_t* link) { return __ldca(link); })) return;
    // Only now is it worth going past the cache for what others have found.
    while (!label_all([](const volatile uint32_t* link) { return *link; })) {
    }
}

// Copies a column between the caller's buffer and the engine's.
//
// Launch:   a thread per word, the last of which may be partial.
// Assumes:  both ends are aligned to 4 bytes.
// CPU twin: none is needed.
extern "C" __global__ void __launch_bounds__(BLOCK)
    hgcal_copy(const uint8_t* __restrict__ from, uint8_t* __restrict__ to, uint32_t n_bytes) {
    const uint32_t first = 4 * hep::global_thread();
    if (first + 4 <= n_bytes) {
        *reinterpret_cast<uint32_t*>(to + first) = *reinterpret_cast<const uint32_t*>(from + first);
    } else {
        for (uint32_t at = first; at < n_bytes; ++at) to[at] = from[at];
    }
}
