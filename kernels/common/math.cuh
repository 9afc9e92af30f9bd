// Functions whose library versions differ between CPU and GPU in the last bit.
//
// CPU twin: gpu_core::math, operation for operation. Change both together.
#pragma once

#include "base.cuh"

namespace hep {

constexpr float PI = 3.14159274f;

// The value, with any NaN replaced by the one NaN that results may hold.
__device__ __forceinline__ float canonical(float x) {
    return x == x ? x : __uint_as_float(0x7fc00000u);
}

__device__ __forceinline__ float ln(float x) {
    constexpr uint32_t SQRT_HALF = 0x3f3504f3u;
    const float infinity = __uint_as_float(0x7f800000u);
    const bool is_subnormal = x < 1.17549435e-38f;
    const uint32_t shifted = __float_as_uint(is_subnormal ? x * 8388608.0f : x) - SQRT_HALF;
    const float exponent = float((int32_t(shifted) >> 23) - (is_subnormal ? 23 : 0));
    const float f = __uint_as_float((shifted & 0x007fffffu) + SQRT_HALF) - 1.0f;
    const float s = f / (2.0f + f);
    const float z = s * s;
    const float tail = z * (2.0f / 3 + z * (2.0f / 5 + z * (2.0f / 7 + z * (2.0f / 9))));
    const float result =
        exponent * 0.693359375f + (f - (s * (f - tail) + exponent * 2.1219444e-4f));
    if (x > 0.0f) return x == infinity ? x : result;
    return x == 0.0f ? -infinity : __uint_as_float(0x7fc00000u);
}

__device__ __forceinline__ float atan2(float y, float x) {
    const float ax = fabsf(x), ay = fabsf(y);
    const bool is_steep = ay > ax;
    const float small = is_steep ? ax : ay, large = is_steep ? ay : ax;
    const float ratio = large == 0.0f ? small : (small == large ? 1.0f : small / large);
    const bool is_folded = ratio > 0.41421357f;
    const float t = is_folded ? (ratio - 1.0f) / (ratio + 1.0f) : ratio;
    const float z = t * t;
    const float high = 1.0f / 11 - z * (1.0f / 13 - z * (1.0f / 15 - z * (1.0f / 17)));
    const float tail = z * (1.0f / 3 - z * (1.0f / 5 - z * (1.0f / 7 - z * (1.0f / 9 - z * high))));
    float angle = (is_folded ? PI / 4 : 0.0f) + (t - t * tail);
    if (is_steep) angle = PI / 2 - angle;
    if (__float_as_uint(x) >> 31) angle = PI - angle;
    return canonical(copysignf(angle, y));
}

__device__ __forceinline__ float asinh(float x) {
    const float a = fabsf(x);
    const float excess = a + a * a / (1.0f + sqrtf(1.0f + a * a));
    const float sum = 1.0f + excess;
    const bool is_large = a > 4096.0f;
    const float log = hep::ln(is_large ? a : sum);
    const float near = sum == 1.0f ? a : log * (excess / (sum - 1.0f));
    return canonical(copysignf(is_large ? log + 0.6931472f : near, x));
}

}  // namespace hep
