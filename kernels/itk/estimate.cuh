// The helix through three hits. CPU twin: estimate.rs, function for function and bit for bit.
#pragma once

#include "itk/geometry.cuh"

namespace itk {

// y = a x + b (x^2 + y^2), from the middle hit, with x along that hit's radius `r`.
struct Circle {
    float a, b, r;

    // Positions are (x, y, z, r).
    __device__ Circle(float4 inner, float4 middle, float4 outer) : r(middle.w) {
        const auto invert = [&](float4 hit) {
            const float dx = hit.x - middle.x, dy = hit.y - middle.y;
            const float scale = 1.0f / ((dx * dx + dy * dy) * middle.w);
            return make_float2((dx * middle.x + dy * middle.y) * scale,
                               (dy * middle.x - dx * middle.y) * scale);
        };
        const float2 first = invert(inner), last = invert(outer);
        a = (last.y - first.y) / (last.x - first.x);
        b = first.y - a * first.x;
    }

    __device__ float inverse_diameter() const { return b / sqrtf(1.0f + a * a); }

    // The distance from the beam line, to first order.
    __device__ float impact() const { return r * (b * r - a); }
};

// Adding zero turns -0 into +0.
__device__ inline float signed_pt(float inverse_pt) {
    return hep::canonical(1.0f / (inverse_pt + 0.0f));
}

__device__ inline float arc_length(float chord, float inverse_diameter) {
    const float sine = chord * inverse_diameter;
    const float square = fminf(sine * sine, 1.0f);
    return chord * (1.0f + square * (1.0f / 6 + square * (3.0f / 40 + square * (15.0f / 336))));
}

__device__ inline SeedParameters estimate(float4 inner, float4 middle, float4 outer, float quality,
                                          float pt_per_diameter) {
    const Circle circle(inner, middle, outer);
    const float bend = circle.inverse_diameter();
    const float turn = circle.a - 2.0f * circle.b * circle.r;
    const float d0 =
        2.0f * circle.impact() / (sqrtf(1.0f + turn * turn) + sqrtf(1.0f + circle.a * circle.a));
    const float tau =
        (outer.z - inner.z) / arc_length(radius(outer.x - inner.x, outer.y - inner.y), bend);
    const float to_inner = arc_length(sqrtf(fmaxf(inner.w * inner.w - d0 * d0, 0.0f)), bend);
    return {quality,
            signed_pt(bend / pt_per_diameter),
            hep::asinh(tau),
            hep::atan2(middle.y + turn * middle.x, middle.x - turn * middle.y),
            hep::canonical(inner.z - tau * to_inner),
            hep::canonical(d0)};
}

}  // namespace itk
