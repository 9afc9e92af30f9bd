// CLUE: from hits in any order to a label per hit.
#include "common/scan.cuh"
#include "grid.cuh"
#include "sums.cuh"

HEP_SHARED constexpr uint32_t SCAN_BLOCK = 1024;
// The words of one vector.
HEP_SHARED constexpr uint32_t SCAN_ITEMS = 4;
HEP_SHARED constexpr uint32_t SCAN_TILE = SCAN_BLOCK * SCAN_ITEMS;
// The most links that a thread follows in one kernel.
HEP_SHARED constexpr uint32_t MAX_WALK = 128;

// What stops an attempt: a value out of range, or ranks that do not rise.
HEP_SHARED constexpr uint32_t BAD_VALUE = 1;
HEP_SHARED constexpr uint32_t OUT_OF_ORDER = 2;

// A hit's link is the rank of a hit further up its chain, or else where the chain ends: at ROOT
// plus a seed's rank, or at NO_CLUSTER.
constexpr uint32_t ROOT = 0x80000000u;
constexpr uint32_t NO_CLUSTER = 0xffffffffu;

// The checked settings; see `Rules`.
HEP_SHARED struct Cuts {
    float max_energy;
    uint32_t has_energy_cut;
    float energy_cut;
    float density_radius;
    float neighbour_d2;
    float neighbour_factor;
    float kappa;
    float seed_d2;
    float outlier_d2;
    float cell_size;
};

// A row per hit; see `Labels`. `rho`, or the last two, may be null.
HEP_SOA struct LabelsView {
    int32_t* cluster;
    uint8_t* is_seed;
    float* rho;
    int32_t* nearest_higher;
    float* delta;
};

// What the host learns of an attempt.
HEP_SHARED struct Report {
    uint32_t n_clusters;
    // The hits that passed the energy cut.
    uint32_t n_points;
    // BAD_VALUE and OUT_OF_ORDER.
    uint32_t faults;
    // Set if a chain was too long to follow.
    uint32_t long_chains;
};

// Makes the pairs whose sort gives the row of each rank.
//
// Launch:   a thread per hit.
// Reads:    hits.layer, hits.detid.
// Writes:   keys[n], rows[n], every element.
// CPU twin: Hits::order.
extern "C" __global__ void __launch_bounds__(BLOCK)
    hgcal_order_keys(HitsView hits, uint64_t* __restrict__ keys, uint32_t* __restrict__ rows) {
    const uint32_t row = hep::global_thread();
    if (row >= hits.n) return;
    keys[row] = order_key(hits, row);
    rows[row] = row;
}

__device__ __forceinline__ bool is_finite(float value) { return fabsf(value) <= 3.40282347e38f; }

// Checks each hit, applies the energy cut, and counts the points of each slot.
//
// Launch:   a thread per rank.
// Reads:    hits.
// Writes:   grid.starts (counts) and faults, both zero at launch; places[n], each hit's place
//           within its slot or NO_CLUSTER.
// CPU twin: Hits::check_values, cpu::grid::Grid::new.
extern "C" __global__ void __launch_bounds__(BLOCK)
    hgcal_count(HitsView hits, Cuts cuts, GridView grid, uint32_t* __restrict__ places,
                uint32_t* faults) {
    const uint32_t rank = hep::global_thread();
    if (rank >= hits.n) return;
    const uint32_t row = row_of(hits, rank);
    const Point point{hits.x[row], hits.y[row], hits.layer[row], rank};
    const float energy = hits.energy[row], sigma = sigma_of(hits, row);
    const float z = hits.z ? hits.z[row] : 0.0f;
    const bool in_order =
        rank == 0 || order_key(hits, row_of(hits, rank - 1)) < order_key(hits, row);
    const bool is_usable = is_finite(point.x) & is_finite(point.y) & is_finite(z) &
                           is_finite(sigma) & (sigma >= 0.0f) & (fabsf(energy) <= cuts.max_energy);
    const uint32_t fault = (is_usable ? 0 : BAD_VALUE) | (in_order ? 0 : OUT_OF_ORDER);
    if (fault) atomicOr(faults, fault);
    const bool is_cut = cuts.has_energy_cut && energy < cuts.energy_cut * sigma;
    places[rank] = is_cut ? NO_CLUSTER : atomicAdd(&grid.starts[slot_of(grid, point)], 1u);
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
// Writes:   grid.points; for hits below the cut, the optional columns of labels.
// CPU twin: cpu::grid::Grid::new.
extern "C" __global__ void __launch_bounds__(BLOCK)
    hgcal_scatter(HitsView hits, GridView grid, const uint32_t* __restrict__ places,
                  LabelsView labels) {
    const uint32_t rank = hep::global_thread();
    if (rank >= hits.n) return;
    const uint32_t row = row_of(hits, rank), place = places[rank];
    const Point point{hits.x[row], hits.y[row], hits.layer[row], rank};
    const uint32_t start = grid.starts[slot_of(grid, point)];
    if (place != NO_CLUSTER) {
        grid.points[start + place] = point;
        return;
    }
    if (labels.rho) labels.rho[row] = 0.0f;
    if (labels.delta) {
        labels.nearest_higher[row] = -1;
        labels.delta[row] = __uint_as_float(0x7f800000u);
    }
}

// Energies are fetched from the input, which costs less than scattering them with the points.
template <typename Sum>
__device__ __forceinline__ Sum sum_neighbours(const HitsView& hits, const GridView& grid,
                                              const Cuts& cuts, const Point& own) {
    Sum sum;
    const auto add = [&](uint32_t, const Point& other, float d2) {
        if ((d2 <= cuts.neighbour_d2) & (other.layer == own.layer) & (other.rank != own.rank)) {
            sum.add(hits.energy[row_of(hits, other.rank)]);
        }
    };
    for_each_near(grid, own, cuts.density_radius, add);
    return sum;
}

// Gives each point its density: its energy, plus a share of the exact sum of its neighbours'.
//
// Launch:   a thread per hit.
// Reads:    hits.energy, grid, faults.
// Writes:   grid.rho and labels.rho of every point, unless there are faults.
// CPU twin: cpu::search::densities, bit for bit.
extern "C" __global__ void __launch_bounds__(BLOCK)
    hgcal_density(HitsView hits, Cuts cuts, GridView grid, const uint32_t* __restrict__ faults,
                  LabelsView labels) {
    const uint32_t index = hep::global_thread();
    if ((*faults != 0) | (index >= grid.starts[grid.n_slots])) return;
    const Point own = grid.points[index];
    const uint32_t row = row_of(hits, own.rank);
    const float energy = hits.energy[row];
    const QuickSum quick = sum_neighbours<QuickSum>(hits, grid, cuts, own);
    const float neighbours = quick.is_exact()
                                 ? float(quick.sum)
                                 : sum_neighbours<ExactSum>(hits, grid, cuts, own).round();
    const float rho = energy + neighbours * cuts.neighbour_factor;
    grid.rho[index] = to_ordered(rho);
    if (labels.rho) labels.rho[row] = rho;
}

// Finds each point's nearest higher one, and so whether it is a seed, an outlier or a follower.
//
// Launch:   a thread per hit.
// Reads:    hits.sigma_noise, grid, faults.
// Writes:   links and the last two columns of labels for every point, unless there are faults;
//           seed_bits, a bit per rank, zero at launch.
// CPU twin: cpu::search::nearest_higher and cpu::layer::LayerLabels::fill, bit for bit.
extern "C" __global__ void __launch_bounds__(BLOCK)
    hgcal_link(HitsView hits, Cuts cuts, GridView grid, const uint32_t* __restrict__ faults,
               uint32_t* __restrict__ links, uint32_t* seed_bits, LabelsView labels) {
    const uint32_t index = hep::global_thread();
    if ((*faults != 0) | (index >= grid.starts[grid.n_slots])) return;
    const Point own = grid.points[index];
    const uint32_t row = row_of(hits, own.rank), rho = grid.rho[index];
    const bool is_dense = from_ordered(rho) >= cuts.kappa * sigma_of(hits, row);
    const float follow_d2 = is_dense ? cuts.seed_d2 : cuts.outlier_d2;

    // Height is density, then rank. No point has height 0.
    const uint64_t own_height = uint64_t(rho) << 32 | own.rank;
    uint64_t best_height = 0;
    float best_d2 = labels.delta ? fmaxf(cuts.seed_d2, cuts.outlier_d2) : follow_d2;
    for (float covered = cuts.cell_size;; covered *= 2.0f) {
        const float radius = fminf(covered, sqrtf(best_d2));
        for_each_near(grid, own, radius, [&](uint32_t at, const Point& other, float d2) {
            const uint64_t height = uint64_t(grid.rho[at]) << 32 | other.rank;
            const bool is_nearer = (d2 < best_d2) | ((d2 == best_d2) & (height > best_height));
            if (is_nearer & (height > own_height) & (other.layer == own.layer)) {
                best_d2 = d2;
                best_height = height;
            }
        });
        if (sqrtf(best_d2) <= covered) break;
    }

    const bool is_found = best_height != 0;
    const uint32_t higher = uint32_t(best_height);
    if (is_found && best_d2 <= follow_d2) {
        links[own.rank] = higher;
    } else {
        links[own.rank] = is_dense ? ROOT | own.rank : NO_CLUSTER;
        if (is_dense) atomicOr(&seed_bits[own.rank / 32], 1u << own.rank % 32);
    }
    if (labels.delta) {
        labels.nearest_higher[row] = is_found ? int32_t(row_of(hits, higher)) : -1;
        labels.delta[row] = is_found ? sqrtf(best_d2) : __uint_as_float(0x7f800000u);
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

__device__ __forceinline__ uint32_t walk(const uint32_t* __restrict__ links, uint32_t link) {
    for (uint32_t step = 1; step < MAX_WALK && link < ROOT; ++step) link = links[link];
    return link;
}

// Makes every chain MAX_WALK times shorter.
//
// Launch:   a thread per rank.
// Reads:    links[n], of an attempt without faults.
// Writes:   shorter[n], every element.
// CPU twin: cpu::layer::resolve_followers.
extern "C" __global__ void __launch_bounds__(BLOCK)
    hgcal_shorten(const uint32_t* __restrict__ links, uint32_t n, uint32_t* __restrict__ shorter) {
    const uint32_t rank = hep::global_thread();
    if (rank < n) shorter[rank] = walk(links, links[rank]);
}

// Gives each hit the number of the seed at the top of its chain, counting from *first_cluster.
//
// Launch:   a thread per rank.
// Reads:    links[n], seed_bits, seeds_before[n_words + 1], faults, n_points; first_cluster, or
//           null for 0.
// Writes:   labels.cluster, labels.is_seed, every element, as noise if there are faults;
//           n_clusters, with the earlier ones; report, whose long_chains is zero at launch.
// CPU twin: cpu::layer::resolve_followers.
extern "C" __global__ void __launch_bounds__(BLOCK)
    hgcal_label(HitsView hits, const uint32_t* __restrict__ links,
                const uint32_t* __restrict__ seed_bits, const uint32_t* __restrict__ seeds_before,
                uint32_t n_words, const uint32_t* __restrict__ faults,
                const uint32_t* __restrict__ n_points, const uint32_t* __restrict__ first_cluster,
                uint32_t* __restrict__ n_clusters, LabelsView labels, Report* report) {
    const uint32_t rank = hep::global_thread();
    if (rank >= hits.n) return;
    const uint32_t first = first_cluster ? *first_cluster : 0;
    if (rank == 0) {
        report->n_clusters = *n_clusters = first + seeds_before[n_words];
        report->n_points = *n_points;
        report->faults = *faults;
    }
    const uint32_t link = links[rank];
    const uint32_t top = *faults ? NO_CLUSTER : walk(links, link);
    int32_t cluster = NOISE;
    if (top < ROOT) {
        report->long_chains = 1;
    } else if (top != NO_CLUSTER) {
        const uint32_t word = (top - ROOT) / 32, below = (1u << top % 32) - 1;
        cluster = first + seeds_before[word] + __popc(seed_bits[word] & below);
    }
    const uint32_t row = row_of(hits, rank);
    labels.cluster[row] = cluster;
    labels.is_seed[row] = link == (ROOT | rank);
}
