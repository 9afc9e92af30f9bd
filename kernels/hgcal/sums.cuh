// Sums of floats that do not depend on the order of their terms.
#pragma once

#include "common/base.cuh"

__device__ __forceinline__ double power_of_two(int32_t exponent) {
    return __longlong_as_double(int64_t(exponent + 1023) << 52);
}

// A sum in double precision that knows whether it is exact, as it nearly always is.
struct QuickSum {
    double sum = 0.0;
    float sum_of_sizes = 0.0f;
    // The bits of the smallest size, less 1, which moves zeros to the end: they round nothing.
    uint32_t smallest = 0x7f000000u;

    __device__ __forceinline__ void add(float value) {
        sum += double(value);
        sum_of_sizes += fabsf(value);
        smallest = min(smallest, __float_as_uint(fabsf(value)) - 1);
    }

    // A double has 29 more bits than a float; one is left for the rounding of `sum_of_sizes`.
    __device__ __forceinline__ bool is_exact() const {
        return sum_of_sizes <= __uint_as_float(smallest) * 0x1p28f;
    }
};

// A sum of any finite floats, in fixed point with units of 2^-149. Each digit has 32 spare bits, so
// adding never carries.
//
// CPU twin: cpu::exact_sum::ExactSum.
struct ExactSum {
    static constexpr int32_t DIGITS = 10;
    int64_t digits[DIGITS] = {};

    __device__ void add(float value) {
        const uint32_t bits = __float_as_uint(value);
        const uint32_t shift = max((bits >> 23) & 0xffu, 1u) - 1;
        const int64_t size = int64_t((bits & 0x7fffffffu) - (shift << 23)) << (shift % 32);
        const int64_t term = value < 0.0f ? -size : size;
        digits[shift / 32] += term & 0xffffffffll;
        digits[shift / 32 + 1] += term >> 32;
    }

    // The nearest float, ties to even.
    __device__ float round() {
        carry();
        const bool negative = digits[DIGITS - 1] < 0;
        if (negative) {
            for (int64_t& digit : digits) digit = -digit;
            carry();
        }
        int32_t top = DIGITS - 1;
        while (top > 1 && digits[top] == 0) --top;
        uint64_t leading = uint64_t(digits[top]) << 32 | uint64_t(digits[top - 1]);
        // All that rounding needs of the lower digits is whether any is set.
        for (int32_t digit = 0; digit < top - 1; ++digit) leading |= digits[digit] != 0;
        const float size = float(double(float(leading)) * power_of_two(32 * (top - 1) - 149));
        return negative ? -size : size;
    }

    __device__ void carry() {
#pragma unroll 1
        for (int32_t digit = 0; digit < DIGITS - 1; ++digit) {
            digits[digit + 1] += digits[digit] >> 32;
            digits[digit] &= 0xffffffffll;
        }
    }
};
