// CLUE's two neighbour searches. Each has a plain kernel, for silicon hits and a flat weight, and a
// general one, which gives the same bits there and also knows tiles, periods and other weights.
#include "grid.cuh"
#include "sums.cuh"

// The plain search reaches this many cells from a hit.
HEP_SHARED constexpr uint32_t NEAR_CELLS = 16;

// How a neighbour's energy counts; see `Falloff`.
HEP_SHARED struct Neighbourhood {
    // 0 for a flat kernel, 1 for an exponential and 2 for a Gaussian.
    uint32_t power;
    float mean;
    float rate;
    // Whether a tile's density is that of its best 2x2 block.
    uint32_t two_by_two;
};

// e to the power of -t, for t from 0. Twin of `falloff::decay`.
__device__ __forceinline__ float decay(float t) {
    if (t > 87.0f) return 0.0f;
    const float halvings = rintf(t * 1.44269504f);
    const float r = (halvings * 0.693359375f - t) - halvings * 2.1219444e-4f;
    const float high = 1.0f / 24 + r * (1.0f / 120 + r * (1.0f / 720 + r * (1.0f / 5040)));
    const float series = 1.0f + r * (1.0f + r * (0.5f + r * (1.0f / 6 + r * high)));
    return series * __uint_as_float(uint32_t(127 - int32_t(halvings)) << 23);
}

// Twin of `Falloff::weight`.
__device__ __forceinline__ float weight_at(const Neighbourhood& kernel, float d2) {
    if (kernel.power == 0) return 1.0f;
    const float offset = sqrtf(d2) - kernel.mean;
    return decay(kernel.rate * (kernel.power == 2 ? offset * offset : offset));
}

// A bit for each closed quadrant around a tile that holds another. Twin of cpu::density::quadrants.
__device__ __forceinline__ uint32_t quadrants(const HitsView& hits, uint32_t own, uint32_t other) {
    const uint32_t ahead = (SECTORS + hits.iphi[other] - hits.iphi[own]) % SECTORS;
    const uint32_t sides = ahead == 0 ? 3 : ahead <= SECTORS / 2 ? 1 : 2;
    const int32_t ring = hits.ieta[other], own_ring = hits.ieta[own];
    return (ring >= own_ring ? sides : 0) | (ring <= own_ring ? sides << 2 : 0);
}

// Calls visit(row, d2) for each of a point's neighbours. Energies are fetched from the input, which
// costs less than scattering them with the points.
template <bool GENERAL, typename Visit>
__device__ __forceinline__ void for_each_neighbour(const HitsView& hits, const GridView& grid,
                                                   const PlaneCuts& plane, const Point& own,
                                                   Visit visit) {
    const auto test = [&](uint32_t, const Point& other) {
        const Pair<GENERAL> pair(plane, own, other);
        if ((pair.d2 <= plane.neighbour_d2) & pair.interacts & (other.rank != own.rank)) {
            visit(row_of(hits, GENERAL ? other.rank & ~TILE : other.rank), pair.d2);
        }
    };
    for_each_near<GENERAL>(grid, plane, own, plane.density_radius, test);
}

__device__ __forceinline__ bool has_no_point(const GridView& grid, const uint32_t* faults) {
    return (*faults != 0) | (hep::global_thread() >= grid.starts[grid.n_slots]);
}

__device__ __forceinline__ void store_density(const GridView& grid, const LabelsView& labels,
                                              uint32_t row, float rho) {
    grid.rho[hep::global_thread()] = to_ordered(rho);
    labels.rho[row] = rho;
}

// Gives each point its density: its energy, plus a share of the exact sum of its neighbours'.
//
// Launch:   a thread per hit.
// Reads:    hits.energy, grid, faults.
// Writes:   grid.rho and labels.rho of every point, unless there are faults.
// Assumes:  no tiles and no period.
// CPU twin: cpu::density::densities, bit for bit.
extern "C" __global__ void __launch_bounds__(BLOCK)
    hgcal_density(HitsView hits, Cuts cuts, GridView grid, const uint32_t* __restrict__ faults,
                  LabelsView labels) {
    if (has_no_point(grid, faults)) return;
    const Point own = grid.points[hep::global_thread()];
    const uint32_t row = row_of(hits, own.rank);
    const float energy = hits.energy[row];
    const auto add_all = [&](auto sum) {
        const auto add = [&](uint32_t other, float) { sum.add(hits.energy[other]); };
        for_each_neighbour<false>(hits, grid, cuts.silicon, own, add);
        return sum;
    };
    const QuickSum quick = add_all(QuickSum{});
    const float neighbours = quick.is_exact() ? float(quick.sum) : add_all(ExactSum{}).round();
    store_density(grid, labels, row, energy + neighbours * cuts.neighbour_factor);
}

// As hgcal_density, without its assumptions, and with weights or quadrants.
extern "C" __global__ void __launch_bounds__(BLOCK)
    hgcal_density_general(HitsView hits, Cuts cuts, Neighbourhood kernel, GridView grid,
                          const uint32_t* __restrict__ faults, LabelsView labels) {
    if (has_no_point(grid, faults)) return;
    const Point own = grid.points[hep::global_thread()];
    const PlaneCuts plane = plane_of<true>(cuts, own);
    const uint32_t row = row_of(hits, own.rank & ~TILE);
    const bool is_silicon = own.rank < TILE, has_quadrants = !is_silicon && kernel.two_by_two;
    // Calls add(term, the quadrants that it counts in). Without quadrants, it counts in all.
    const auto for_each_term = [&](auto add) {
        for_each_neighbour<true>(hits, grid, plane, own, [&](uint32_t other, float d2) {
            add(hits.energy[other] * (is_silicon ? weight_at(kernel, d2) : 1.0f),
                has_quadrants ? quadrants(hits, row, other) : 0xfu);
        });
    };
    // If the sum of all terms is exact, so is that of some.
    QuickSum all;
    double sums[4] = {};
    for_each_term([&](float term, uint32_t counts_in) {
        all.add(term);
#pragma unroll
        for (uint32_t quadrant = 0; quadrant < 4; ++quadrant) {
            if (counts_in >> quadrant & 1) sums[quadrant] += double(term);
        }
    });
    float neighbours = float(fmax(fmax(sums[0], sums[1]), fmax(sums[2], sums[3])));
#pragma unroll 1
    for (uint32_t quadrant = 0; !all.is_exact() && quadrant < (has_quadrants ? 4 : 1); ++quadrant) {
        ExactSum exact;
        for_each_term([&](float term, uint32_t counts_in) {
            if (counts_in >> quadrant & 1) exact.add(term);
        });
        const float sum = exact.round();
        neighbours = quadrant == 0 ? sum : fmaxf(neighbours, sum);
    }
    store_density(grid, labels, row, hits.energy[row] + neighbours * cuts.neighbour_factor);
}

// The first rank on a layer above `layer`.
__device__ __forceinline__ uint32_t end_of_layer(const HitsView& hits, int64_t layer) {
    uint32_t low = 0, high = hits.n;
    while (low < high) {
        const uint32_t middle = (low + high) / 2;
        if (hits.layer[row_of(hits, middle)] <= layer) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

template <bool GENERAL>
__device__ __forceinline__ void link_point(const HitsView& hits, const Cuts& cuts,
                                           const GridView& grid, uint32_t* __restrict__ links,
                                           uint32_t* seed_bits, const LabelsView& labels) {
    const Point own = grid.points[hep::global_thread()];
    const PlaneCuts plane = plane_of<GENERAL>(cuts, own);
    const uint32_t rank = own.rank & ~TILE, row = row_of(hits, rank);
    const uint32_t rho = grid.rho[hep::global_thread()];
    const bool is_dense = from_ordered(rho) >= cuts.kappa * sigma_of(hits, row);
    const float follow_d2 = is_dense ? plane.seed_d2 : plane.outlier_d2;

    // Height is density, then rank. No point has height 0.
    const uint64_t own_height = uint64_t(rho) << 32 | own.rank;
    uint64_t best_height = 0;
    float best_d2 = labels.delta ? fmaxf(plane.seed_d2, plane.outlier_d2) : follow_d2;
    const auto consider = [&](const Point& other, uint32_t other_rho) {
        const Pair<GENERAL> pair(plane, own, other);
        const uint64_t height = uint64_t(other_rho) << 32 | other.rank;
        const bool is_nearer =
            (pair.d2 < best_d2) | ((pair.d2 == best_d2) & (height > best_height));
        if (is_nearer & (height > own_height) & pair.interacts) {
            best_d2 = pair.d2;
            best_height = height;
        }
    };
    for (float covered = plane.cell_size;; covered *= 2.0f) {
        if (GENERAL && covered > NEAR_CELLS * plane.cell_size) {
            // Once there are more cells to search than hits on the layer, the hits are quicker.
            const uint32_t begin = end_of_layer(hits, own.layer - 1ll);
            const uint32_t end = end_of_layer(hits, own.layer);
            if (covered > sqrtf(end - begin) * plane.cell_size) {
                for (uint32_t other = begin; other < end; ++other) {
                    const uint32_t other_row = row_of(hits, other);
                    if (is_below_cut(hits, cuts, other_row)) continue;
                    consider(point_of<true>(hits, cuts, other, other_row),
                             to_ordered(labels.rho[other_row]));
                }
                break;
            }
        }
        for_each_near<GENERAL>(
            grid, plane, own, fminf(covered, sqrtf(best_d2)),
            [&](uint32_t index, const Point& other) { consider(other, grid.rho[index]); });
        if (sqrtf(best_d2) <= covered) break;
    }

    const bool is_found = best_height != 0;
    const uint32_t higher = uint32_t(best_height) & ~TILE;
    if (is_found && best_d2 <= follow_d2) {
        links[rank] = higher;
    } else {
        links[rank] = is_dense ? ROOT | rank : NO_CLUSTER;
        if (is_dense) atomicOr(&seed_bits[rank / 32], 1u << rank % 32);
    }
    if (labels.delta) {
        labels.nearest_higher[row] = is_found ? int32_t(row_of(hits, higher)) : -1;
        labels.delta[row] = is_found ? sqrtf(best_d2) : __uint_as_float(0x7f800000u);
    }
}

// Finds each point's nearest higher one, and so whether it is a seed, an outlier or a follower.
//
// Launch:   a thread per hit.
// Reads:    hits.sigma_noise, grid, faults.
// Writes:   links and the last two columns of labels for every point, unless there are faults;
//           seed_bits, a bit per rank, zero at launch.
// Assumes:  no tiles, no period, and a reach of at most NEAR_CELLS cells.
// CPU twin: cpu::nearest::nearest_higher and cpu::layer::LayerLabels::fill, bit for bit.
extern "C" __global__ void __launch_bounds__(BLOCK)
    hgcal_link(HitsView hits, Cuts cuts, GridView grid, const uint32_t* __restrict__ faults,
               uint32_t* __restrict__ links, uint32_t* seed_bits, LabelsView labels) {
    if (has_no_point(grid, faults)) return;
    link_point<false>(hits, cuts, grid, links, seed_bits, labels);
}

// As hgcal_link, without its assumptions. It also reads all of hits, and labels.rho.
extern "C" __global__ void __launch_bounds__(BLOCK)
    hgcal_link_general(HitsView hits, Cuts cuts, GridView grid, const uint32_t* __restrict__ faults,
                       uint32_t* __restrict__ links, uint32_t* seed_bits, LabelsView labels) {
    if (has_no_point(grid, faults)) return;
    link_point<true>(hits, cuts, grid, links, seed_bits, labels);
}
