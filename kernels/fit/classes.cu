// The factors that a class of events shares: its norms and binned splines, in double precision.
//
// A knob is a parameter together with one set of knots. A norm is a knob with one straight curve.
#include "common/base.cuh"

HEP_SHARED constexpr uint32_t CLASS_BLOCK = 128;

// Where a knob stands at one point.
HEP_SHARED struct alignas(16) KnobStep {
    double offset;
    uint32_t segment;
    // Whether its curves stop at 0, as binned splines do.
    uint32_t is_clamped;
};

// One segment of a curve: y, b, c and d.
HEP_SHARED struct alignas(16) Cubic {
    double terms[4];
};

// One of the curves that make up a class's factor.
HEP_SHARED struct alignas(8) Curve {
    uint32_t first_cubic;
    uint32_t knob;
};

HEP_SHARED struct ClassesView {
    // Each class's first curve, then their total.
    const uint32_t* starts;
    const Curve* curves;
    const Cubic* cubics;
    // By knob, then point.
    const KnobStep* steps;
    uint32_t n_classes;
    uint32_t n_points;
};

// A curve's value and slope.
__device__ inline double2 evaluate(const ClassesView& classes, uint32_t index, uint32_t point) {
    const Curve curve = classes.curves[index];
    const KnobStep step = classes.steps[curve.knob * classes.n_points + point];
    const auto [y, b, c, d] = classes.cubics[curve.first_cubic + step.segment].terms;
    const double u = step.offset, value = y + u * (b + u * (c + u * d));
    if (step.is_clamped && value < 0.0) return {0.0, 0.0};
    return {value, b + u * (2.0 * c + u * (3.0 * d))};
}

// Multiplies each class's curves.
//
// Launch:   one thread per class and point, blocks of CLASS_BLOCK.
// Reads:    classes.
// Writes:   factors[n_classes * n_points], every element.
// Assumes:  fewer than 2^32 threads.
// CPU twin: Classes::factor, bit for bit.
extern "C" __global__ void __launch_bounds__(CLASS_BLOCK)
    fit_class_factors(ClassesView classes, double* __restrict__ factors) {
    const uint32_t own = hep::global_thread() / classes.n_points;
    const uint32_t point = hep::global_thread() % classes.n_points;
    if (own >= classes.n_classes) return;
    double factor = 1.0;
    const uint32_t end = classes.starts[own + 1];
#pragma unroll 4
    for (uint32_t index = classes.starts[own]; index < end; ++index) {
        factor *= evaluate(classes, index, point).x;
    }
    factors[hep::global_thread()] = factor;
}

// Turns the statistic's derivative by each class's factor into one by each of its curves' knobs.
//
// Launch:   one thread per class, blocks of CLASS_BLOCK.
// Reads:    classes, by_factor[n_classes], places[n_curves].
// Writes:   slopes[n_curves], each curve's at its place.
// Assumes:  one point; `places` is a permutation.
// CPU twin: Classes::curve_slopes, bit for bit.
extern "C" __global__ void __launch_bounds__(CLASS_BLOCK)
    fit_curve_slopes(ClassesView classes, const double* __restrict__ by_factor,
                     const uint32_t* __restrict__ places, double* __restrict__ slopes) {
    const uint32_t own = hep::global_thread();
    if (own >= classes.n_classes) return;
    const uint32_t start = classes.starts[own], end = classes.starts[own + 1];
    // The product of the other curves is that before times that after, so a zero does no harm.
    double before = by_factor[own], after = 1.0;
    for (uint32_t index = start; index < end; ++index) {
        const double2 curve = evaluate(classes, index, 0);
        slopes[places[index]] = before * curve.y;
        before *= curve.x;
    }
    for (uint32_t index = end; index-- > start;) {
        slopes[places[index]] *= after;
        after *= evaluate(classes, index, 0).x;
    }
}
