// Energy and position of each cluster, from labels of any origin.
//
// Sums are 64-bit fixed point, scaled to the cluster, so atomics give the same bits in any order.
// Doubles only carry a float to and from that form exactly.
#include "common/math.cuh"
#include "hits.cuh"
#include "runs.cuh"
#include "sums.cuh"

// Every weight is below 2 to this power.
constexpr int32_t WEIGHT_BITS = 7;

// What is gathered about one cluster. It starts as zeros.
HEP_SHARED struct alignas(16) Tally {
    // The largest ordered energy, above the complement of the smallest rank that has it.
    uint64_t leading;
    uint32_t cells;
    // One more than the seed's row, or 0.
    uint32_t seed;
    // The bits of the largest size of a negative energy.
    uint32_t most_negative;
    // The bits of a float with the exponent of the largest |x| or |y|.
    uint32_t extent;
    int64_t energy;
    int64_t weight;
    int64_t weighted_x;
    int64_t weighted_y;
    uint64_t padding;
};

// A row per cluster; see `Clusters` and `Sums`.
HEP_SOA struct ClustersView {
    int32_t* layer;
    uint32_t* seed_detid;
    uint32_t* cells;
    float* energy;
    float* x;
    float* y;
    float* z;
    uint32_t* leading_hit;
    float* weight;
    float* weighted_x;
    float* weighted_y;
    float* time;
    float* time_error;
};

// How positions are found; see `Settings`.
HEP_SHARED struct Weighting {
    float threshold_w0;
    float position_delta_rho2;
    uint32_t centroid;
    AxisPeriod x_period;
    AxisPeriod y_period;
    // No unwrapped coordinate along a periodic axis is larger; 0 if there is none.
    float least_extent;
};

// The exponent of a power of two above the float with these bits.
__device__ __forceinline__ int32_t bits_above(uint32_t size) { return int32_t(size >> 23) - 126; }

// The factors that fit each of a cluster's sums into 62 bits, as exponents.
struct Scales {
    int32_t energy, weight, moment;

    __device__ __forceinline__ explicit Scales(const Tally& tally) {
        const int32_t room = 30 + __clz(tally.cells);
        const float leading = fabsf(from_ordered(uint32_t(tally.leading >> 32)));
        energy = room - bits_above(max(__float_as_uint(leading), tally.most_negative));
        weight = room - WEIGHT_BITS;
        moment = weight - bits_above(tally.extent);
    }
};

__device__ __forceinline__ int64_t to_fixed(double term, int32_t scale) {
    return int64_t(term * power_of_two(scale));
}

__device__ __forceinline__ double from_fixed(int64_t sum, int32_t scale) {
    return double(sum) * power_of_two(-scale);
}

__device__ __forceinline__ uint32_t leading_row(const HitsView& hits, const Tally& tally) {
    return row_of(hits, ~uint32_t(tally.leading));
}

__device__ __forceinline__ uint32_t extent_of(const HitsView& hits, uint32_t row, float least) {
    return __float_as_uint(fmaxf(fmaxf(fabsf(hits.x[row]), fabsf(hits.y[row])), least));
}

// The image of a coordinate that lies nearest the centre. Twin of `Period::unwrap`.
__device__ __forceinline__ float unwrap(const AxisPeriod& period, float value, float centre) {
    return period.length == 0.0f ? value : centre + wrap(period, value - centre);
}

// Zeroes the tallies in use.
//
// Launch:   a thread per hit.
// Reads:    n_clusters, at most the number of hits.
// Writes:   tallies[n_clusters].
// CPU twin: none is needed.
extern "C" __global__ void __launch_bounds__(BLOCK)
    hgcal_clear(const uint32_t* __restrict__ n_clusters, Tally* __restrict__ tallies) {
    // Neighbouring threads write neighbouring vectors, which fills whole cache lines at a time.
    const uint32_t n_vectors = *n_clusters * uint32_t(sizeof(Tally) / sizeof(uint4));
    for (uint32_t at = hep::global_thread(); at < n_vectors; at += gridDim.x * BLOCK) {
        reinterpret_cast<uint4*>(tallies)[at] = uint4{};
    }
}

// Finds each cluster's size, seed and leading hit, and the bound that scales its energy.
//
// Launch:   a thread per rank.
// Reads:    hits, cluster[n], is_seed[n].
// Writes:   the first four fields of tallies.
// Assumes:  labels are NOISE or below n_clusters, and no cluster has two seeds.
// CPU twin: cpu::measure::measure_one, as for the kernels that follow.
extern "C" __global__ void __launch_bounds__(BLOCK)
    hgcal_tally(HitsView hits, const int32_t* __restrict__ cluster,
                const uint8_t* __restrict__ is_seed, Tally* tallies) {
    const uint32_t rank = hep::global_thread();
    const uint32_t row = rank < hits.n ? row_of(hits, rank) : 0;
    const int32_t label = rank < hits.n ? cluster[row] : NOISE;
    const float energy = hits.energy[row];
    const bool seeds = is_seed[row];
    const Run run(label);
    const auto larger = [](unsigned long long a, unsigned long long b) { return max(a, b); };
    const unsigned long long leading =
        run.reduce(static_cast<unsigned long long>(to_ordered(energy)) << 32 | ~rank, larger);
    if (label == NOISE) return;
    Tally& tally = tallies[label];
    if (seeds) tally.seed = row + 1;
    if (energy < 0.0f) atomicMax(&tally.most_negative, __float_as_uint(-energy));
    if (run.is_first) {
        atomicMax(reinterpret_cast<unsigned long long*>(&tally.leading), leading);
        atomicAdd(&tally.cells, run.n_after + 1);
    }
}

// Sums each cluster's energy, and finds the bound that scales its moments.
//
// Launch:   a thread per hit.
// Reads:    hits, cluster[n], tallies.
// Writes:   the energy and extent of tallies.
// CPU twin: cpu::measure::measure_one.
extern "C" __global__ void __launch_bounds__(BLOCK)
    hgcal_sum_energy(HitsView hits, const int32_t* __restrict__ cluster, float least_extent,
                     Tally* tallies) {
    const uint32_t row = hep::global_thread();
    const int32_t label = row < hits.n ? cluster[row] : NOISE;
    Tally& tally = tallies[max(label, 0)];
    int64_t energy = 0;
    if (label != NOISE) {
        energy = to_fixed(hits.energy[row], Scales(tally).energy);
        const uint32_t leading = leading_row(hits, tally);
        const uint32_t extent = extent_of(hits, row, least_extent);
        // Atomics are what this step costs, and the leading hit's exponent is seldom passed.
        if (row == leading ||
            bits_above(extent) > bits_above(extent_of(hits, leading, least_extent))) {
            atomicMax(&tally.extent, extent);
        }
    }
    Run(label).add(&tally.energy, energy);
}

// A hit's part of its cluster's sums.
struct Terms {
    int64_t weight, weighted_x, weighted_y;
};

__device__ __forceinline__ Terms terms_of(const HitsView& hits, const Weighting& weighting,
                                          const Tally& tally, uint32_t row) {
    const Scales scales(tally);
    const uint32_t leading = leading_row(hits, tally);
    const bool is_centroid = weighting.centroid || is_tile(hits, leading);
    const float whole = is_centroid ? from_ordered(uint32_t(tally.leading >> 32))
                                    : float(from_fixed(tally.energy, scales.energy));
    const float share = hits.energy[row] / whole;
    if (!(whole > 0.0f && share >= 1.17549435e-38f)) return {};
    const float weight = is_centroid ? share : weighting.threshold_w0 + hep::ln(share);
    if (weight <= 0.0f) return {};
    const float centre_x = hits.x[leading], centre_y = hits.y[leading];
    const float x = unwrap(weighting.x_period, hits.x[row], centre_x);
    const float y = unwrap(weighting.y_period, hits.y[row], centre_y);
    const float d2 = distance2(x - centre_x, y - centre_y);
    if (!is_centroid && d2 > weighting.position_delta_rho2) return {};
    return {to_fixed(weight, scales.weight), to_fixed(double(weight) * double(x), scales.moment),
            to_fixed(double(weight) * double(y), scales.moment)};
}

// Sums each cluster's weights and their moments: log weights near the leading hit, or for a
// centroid the energies of all hits.
//
// Launch:   a thread per hit.
// Reads:    hits, cluster[n], tallies.
// Writes:   the weight, weighted_x and weighted_y of tallies.
// CPU twin: cpu::measure::measure_one.
extern "C" __global__ void __launch_bounds__(BLOCK)
    hgcal_weigh(HitsView hits, const int32_t* __restrict__ cluster, Weighting weighting,
                Tally* tallies) {
    const uint32_t row = hep::global_thread();
    const int32_t label = row < hits.n ? cluster[row] : NOISE;
    Tally& tally = tallies[max(label, 0)];
    const Terms terms = label == NOISE ? Terms{} : terms_of(hits, weighting, tally, row);
    const Run run(label);
    run.add(&tally.weight, terms.weight);
    run.add(&tally.weighted_x, terms.weighted_x);
    run.add(&tally.weighted_y, terms.weighted_y);
}

// Turns each tally into a cluster.
//
// Launch:   a thread per hit.
// Reads:    hits, n_clusters, tallies[n_clusters].
// Writes:   the first n_clusters rows of clusters, but for the times.
// Assumes:  every cluster has a hit.
// CPU twin: cpu::measure::measure_one.
extern "C" __global__ void __launch_bounds__(BLOCK)
    hgcal_finish(HitsView hits, const uint32_t* __restrict__ n_clusters,
                 const Tally* __restrict__ tallies, ClustersView clusters) {
    const uint32_t index = hep::global_thread();
    if (index >= *n_clusters) return;
    const Tally tally = tallies[index];
    const Scales scales(tally);
    const uint32_t leading = leading_row(hits, tally), seed = tally.seed ? tally.seed - 1 : leading;
    const double weight = from_fixed(tally.weight, scales.weight);
    const double weighted_x = from_fixed(tally.weighted_x, scales.moment);
    const double weighted_y = from_fixed(tally.weighted_y, scales.moment);
    const float x = weight > 0.0 ? float(weighted_x / weight) : hits.x[leading];
    const float y = weight > 0.0 ? float(weighted_y / weight) : hits.y[leading];
    const float z = hits.z ? hits.z[leading] : 0.0f;
    const uint32_t seed_detid = id_of(hits, seed);
    clusters.layer[index] = hits.layer[seed];
    clusters.seed_detid[index] = seed_detid;
    clusters.cells[index] = tally.cells;
    clusters.energy[index] = float(from_fixed(tally.energy, scales.energy));
    clusters.x[index] = x;
    clusters.y[index] = y;
    clusters.z[index] = z;
    clusters.leading_hit[index] = leading;
    clusters.weight[index] = float(weight);
    clusters.weighted_x[index] = float(weighted_x);
    clusters.weighted_y[index] = float(weighted_y);
}
