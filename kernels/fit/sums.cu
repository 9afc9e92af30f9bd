// The sums and the comparison as kernels of their own.
#include "fit/compare.cuh"

template <class Value>
__device__ inline void sum_spans(const Value* __restrict__ values,
                                 const uint64_t* __restrict__ starts, uint32_t n_spans,
                                 double* __restrict__ sums) {
    const uint32_t span = blockIdx.x * (SUM_BLOCK / STRANDS) + threadIdx.x / STRANDS;
    double sum[1];
    sum_span<false>(values + blockIdx.y * starts[n_spans], 0, starts[min(span, n_spans)],
                    starts[min(span + 1, n_spans)], sum);
    if (span < n_spans && threadIdx.x % STRANDS == 0) {
        sums[uint64_t{blockIdx.y} * n_spans + span] = sum[0];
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
    sum_spans(values, starts, n_spans, sums);
}

// As fit_sum_spans, of floats.
extern "C" __global__ void __launch_bounds__(SUM_BLOCK)
    fit_sum_float_spans(const float* __restrict__ values, const uint64_t* __restrict__ starts,
                        uint32_t n_spans, double* __restrict__ sums) {
    sum_spans(values, starts, n_spans, sums);
}

// Sums each bin, compares it with the data, and sums the terms of each chunk.
//
// Launch:   a block of SUM_BLOCK per chunk; a row of blocks per point.
// Reads:    values[n_points * 2 * n_values], comparison.
// Writes:   the comparison's results, every element once; moves oddities[n_points] to them, and
//           leaves zeros.
// CPU twin: cpu::compare, bit for bit.
extern "C" __global__ void __launch_bounds__(SUM_BLOCK)
    fit_compare(const double* __restrict__ values, Comparison comparison, Oddities* oddities) {
    compare_chunk<false>(values, comparison, blockIdx.x, oddities);
}
