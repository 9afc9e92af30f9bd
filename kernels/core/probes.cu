// Kernels with which tests probe the device side of gpu-core.
#include "common/math.cuh"

// Pairs of numbers, and each twin function of them.
HEP_SOA struct MathView {
    float* x;
    float* y;
    float* ln;
    float* atan2;
    float* asinh;
};

// Evaluates the twin functions.
//
// Launch:   one thread per row, any block size.
// Reads:    x[n], y[n].
// Writes:   ln(x), atan2(y, x) and asinh(x), every element.
// CPU twin: gpu_core::math, bit for bit.
extern "C" __global__ void core_probe_math(MathView rows, uint32_t n) {
    const uint32_t i = hep::global_thread();
    if (i >= n) return;
    rows.ln[i] = hep::ln(rows.x[i]);
    rows.atan2[i] = hep::atan2(rows.y[i], rows.x[i]);
    rows.asinh[i] = hep::asinh(rows.x[i]);
}

// Adds a number to each value, after holding up the stream with a chain of dependent steps.
//
// Launch:   one thread per value, any block size.
// Reads:    input[n].
// Writes:   output[n], every element; it may be the input.
// CPU twin: none.
extern "C" __global__ void core_probe_slow_add(const uint32_t* input, uint32_t* output, uint32_t n,
                                               uint32_t addend, uint32_t n_steps) {
    const uint32_t i = hep::global_thread();
    if (i >= n) return;
    // An xorshift never reaches zero, which the compiler cannot know.
    uint32_t state = 1;
    for (uint32_t step = 0; step < n_steps; ++step) {
        state ^= state << 13;
        state ^= state >> 17;
        state ^= state << 5;
    }
    if (state != 0) output[i] = input[i] + addend;
}
