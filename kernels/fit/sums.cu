// Sums in a fixed order, and the comparison of the summed bins with the data.
#include "fit/events.cuh"
#include "fit/statistic.cuh"

// A span is summed in this many interleaved strands, a thread each, which are then folded in half.
HEP_SHARED constexpr uint32_t STRANDS = 8;
// The bins of a chunk, whose terms are summed on the device. All belong to one sample.
HEP_SHARED constexpr uint32_t CHUNK_BINS = 32;
HEP_SHARED constexpr uint32_t SUM_BLOCK = STRANDS * CHUNK_BINS;

// What a chunk of bins adds to one point's result.
HEP_SHARED struct alignas(16) ChunkResult {
    double statistic;
    uint64_t low_mc;
};

// What the bins are compared with, and how.
HEP_SHARED struct Comparison {
    // Each chunk's first bin, then their total.
    const uint32_t* chunk_starts;
    const double* data;
    // Null if the sums of squares of each point count.
    const double* frozen_w2;
    uint64_t statistic;
};

// The sums of one span in ROWS rows. A whole warp calls it, STRANDS lanes for each span.
template <uint32_t ROWS>
__device__ inline void sum_span(const double* __restrict__ values, uint64_t pitch, uint64_t start,
                                uint64_t end, double (&sums)[ROWS]) {
    constexpr uint32_t IN_FLIGHT = 8;
    for (double& sum : sums) sum = 0.0;
    for (uint64_t first = start + threadIdx.x % STRANDS; first < end;
         first += IN_FLIGHT * STRANDS) {
        double loaded[IN_FLIGHT][ROWS];
#pragma unroll
        for (uint32_t i = 0; i < IN_FLIGHT; ++i) {
            const uint64_t index = first + i * STRANDS;
            for (uint32_t row = 0; row < ROWS; ++row) {
                loaded[i][row] = index < end ? values[row * pitch + index] : 0.0;
            }
        }
#pragma unroll
        for (uint32_t i = 0; i < IN_FLIGHT; ++i) {
            for (uint32_t row = 0; row < ROWS; ++row) sums[row] += loaded[i][row];
        }
    }
    for (uint32_t apart = STRANDS / 2; apart > 0; apart /= 2) {
        for (double& sum : sums) sum += __shfl_xor_sync(hep::FULL_WARP, sum, apart);
    }
}

// Sums consecutive spans of each row of values.
//
// Launch:   STRANDS threads per span, blocks of SUM_BLOCK; a row of blocks per row of values.
// Reads:    starts[n_spans + 1], values[n_rows * starts[n_spans]].
// Writes:   sums[n_rows * n_spans], every element. They may be in host memory.
// CPU twin: Spans::sum, bit for bit.
extern "C" __global__ void __launch_bounds__(SUM_BLOCK)
    fit_sum_spans(const double* __restrict__ values, const uint64_t* __restrict__ starts,
                  uint32_t n_spans, double* __restrict__ sums) {
    const uint32_t span = blockIdx.x * (SUM_BLOCK / STRANDS) + threadIdx.x / STRANDS;
    double sum[1];
    sum_span(values + blockIdx.y * starts[n_spans], 0, starts[min(span, n_spans)],
             starts[min(span + 1, n_spans)], sum);
    if (span < n_spans && threadIdx.x % STRANDS == 0) {
        sums[uint64_t{blockIdx.y} * n_spans + span] = sum[0];
    }
}

// Sums each bin, compares it with the data, and sums the terms of each chunk.
//
// Launch:   a block of SUM_BLOCK per chunk; a row of blocks per point.
// Reads:    values[n_points * 2 * n_values], starts[n_bins + 1], comparison.
// Writes:   results[n_points * n_chunks], every element; bins[n_bins] unless it is null; moves
//           oddities[n_points] to final_oddities, and leaves zeros.
// Assumes:  one point if `bins` is given.
// CPU twin: cpu::compare, bit for bit.
extern "C" __global__ void __launch_bounds__(SUM_BLOCK)
    fit_compare(const double* __restrict__ values, uint64_t n_values,
                const uint64_t* __restrict__ starts, Comparison comparison, Oddities* oddities,
                Bin* __restrict__ bins, ChunkResult* __restrict__ results,
                Oddities* __restrict__ final_oddities) {
    __shared__ double2 totals[CHUNK_BINS];
    const uint32_t point = blockIdx.y;
    const uint32_t first_bin = comparison.chunk_starts[blockIdx.x];
    const uint32_t end_bin = comparison.chunk_starts[blockIdx.x + 1];
    const uint32_t own_bin = first_bin + threadIdx.x;
    const double data = own_bin < end_bin ? comparison.data[own_bin] : 0.0;

    const uint32_t summed_bin = first_bin + threadIdx.x / STRANDS;
    double sums[2];
    sum_span(values + 2 * point * n_values, n_values, starts[min(summed_bin, end_bin)],
             starts[min(summed_bin + 1, end_bin)], sums);
    if (threadIdx.x % STRANDS == 0) totals[threadIdx.x / STRANDS] = {sums[0], sums[1]};
    __syncthreads();
    if (blockIdx.x == 0 && threadIdx.x == CHUNK_BINS) {
        final_oddities[point] = oddities[point];
        oddities[point] = {0, 0};
    }
    if (threadIdx.x >= CHUNK_BINS) return;

    double value = 0.0;
    bool is_low = false;
    if (own_bin < end_bin) {
        const double mc = totals[threadIdx.x].x;
        const double w2 =
            comparison.frozen_w2 ? comparison.frozen_w2[own_bin] : totals[threadIdx.x].y;
        const Term term = statistic::term(comparison.statistic, data, mc, w2);
        if (bins) bins[own_bin] = {mc, w2, term.by_mc, comparison.frozen_w2 ? 0.0 : term.by_w2};
        value = term.value;
        is_low = mc < LOW_MC && data > LOW_MC;
    }
    const uint32_t low = __ballot_sync(hep::FULL_WARP, is_low);
    for (uint32_t apart = CHUNK_BINS / 2; apart > 0; apart /= 2) {
        value += __shfl_xor_sync(hep::FULL_WARP, value, apart);
    }
    if (threadIdx.x == 0) {
        results[uint64_t{point} * gridDim.x + blockIdx.x] = {value, uint64_t(__popc(low))};
    }
}
