// The Kalman filter that follows a branch inwards. CPU twin: gbts/filter.rs, bit for bit.
#pragma once

#include "itk/gbts_cuts.cuh"

namespace itk {

// A value and its first two derivatives. The covariance is L D L^T with a unit lower triangle L, a
// form that single precision can keep positive.
struct Parabola {
    float x0, x1, x2;
    float l10, l20, l21;
    float d0, d1, d2;

    // Adds `noise` to the slope's variance, and moves on by `h`.
    __device__ void predict(float h, float noise) {
        const float g = 0.5f * h * h;
        x0 = x0 + h * x1 + g * x2;
        x1 = x1 + h * x2;
        const float4 weights = make_float4(d0, d1, d2, noise);
        const auto dot = [&](float4 a, float4 b) {
            return (weights.x * a.x * b.x + weights.y * a.y * b.y) +
                   (weights.z * a.z * b.z + weights.w * a.w * b.w);
        };
        const auto less = [](float4 a, float factor, float4 b) {
            return make_float4(a.x - factor * b.x, a.y - factor * b.y, a.z - factor * b.z,
                               a.w - factor * b.w);
        };
        const float4 row0 = make_float4(1.0f + h * l10 + g * l20, h + g * l21, g, h);
        float4 row1 = make_float4(l10 + h * l20, 1.0f + h * l21, h, 1.0f);
        float4 row2 = make_float4(l20, l21, 1.0f, 0.0f);
        d0 = dot(row0, row0);
        const float inverse = 1.0f / d0;
        l10 = dot(row0, row1) * inverse;
        l20 = dot(row0, row2) * inverse;
        row1 = less(row1, l10, row0);
        row2 = less(row2, l20, row0);
        d1 = dot(row1, row1);
        l21 = dot(row1, row2) / d1;
        row2 = less(row2, l21, row1);
        d2 = dot(row2, row2);
    }

    // Takes in a measurement of the value, and returns its chi^2.
    __device__ float measure(float value, float variance) {
        const float residual = value - x0;
        const float inverse = 1.0f / (d0 + variance);
        const float shift = d0 * inverse * residual;
        x0 = x0 + shift;
        x1 = x1 + l10 * shift;
        x2 = x2 + l20 * shift;
        d0 = d0 * inverse * variance;
        return residual * residual * inverse;
    }
};

// The same without a second derivative.
struct Line {
    float x0, x1, l10, d0, d1;

    // Predicts and measures, and returns chi^2.
    __device__ float advance(float h, float noise, float value, float variance) {
        const float lever = 1.0f + h * l10, spread = d1 + noise;
        const float moved = d0 * lever * lever + spread * h * h;
        const float inverse = 1.0f / moved, weight = 1.0f / (moved + variance);
        const float predicted = x0 + h * x1;
        const float residual = value - predicted;
        const float shift = moved * weight * residual;
        l10 = (d0 * lever * l10 + spread * h) * inverse;
        x0 = predicted + shift;
        x1 = x1 + l10 * shift;
        d1 = d0 * spread * inverse;
        d0 = moved * weight * variance;
        return residual * residual * weight;
    }
};

struct Filter {
    // The head's outer node, and the direction from it to the inner one.
    float x, y, cosine, sine;
    // Of the last node: how far along that direction it is, its radius, and its kind.
    float along, r;
    bool in_barrel;
    // The offset across that direction against `along`; z against r.
    Parabola bend;
    Line slope;
    float score;

    __device__ Filter(float4 outer, bool outer_in_barrel, float4 inner)
        : x(outer.x), y(outer.y), along(0.0f), r(outer.w), in_barrel(outer_in_barrel), score(0.0f) {
        const float length = radius(inner.x - x, inner.y - y);
        cosine = (inner.x - x) / length;
        sine = (inner.y - y) / length;
        const float tau = (outer.z - inner.z) / (outer.w - inner.w);
        bend = {0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.0f, 0.25f, 0.001f, 0.001f};
        slope = {outer.z, tau, 0.0f, 1.5f, 0.001f};
    }

    // Adds the next node inwards, and tells whether it fits.
    __device__ bool add(float4 node, bool node_in_barrel, const GraphCuts& cuts) {
        const float tau_squared = slope.x1 * slope.x1;
        const float path = (1.0f + tau_squared) / (in_barrel ? 1.0f : tau_squared);
        const float angle = cuts.scattering * bend.x2;
        const float noise = 0.025f * path * angle * angle;
        const float dx = node.x - x, dy = node.y - y;
        const float node_along = dx * cosine + dy * sine;
        bend.predict(node_along - along, noise);
        const float chi2_bend = bend.measure(dy * cosine - dx * sine, 0.0064f);
        const float chi2_slope = slope.advance(node.w - r, noise, node.z,
                                               node_in_barrel ? 0.0625f : 0.0625f * tau_squared);
        along = node_along;
        r = node.w;
        in_barrel = node_in_barrel;
        score = score + (14.0f - 0.5f * (chi2_bend + chi2_slope));
        const float z0 = slope.x0 - r * slope.x1;
        return (chi2_bend <= 5.0f) & (chi2_slope <= 6.0f) & (fabsf(bend.x2) <= cuts.curvature_max) &
               (z0 >= cuts.z_min - 20.0f) & (z0 <= cuts.z_max + 20.0f);
    }
};

}  // namespace itk
