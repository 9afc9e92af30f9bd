// The five test statistics and their derivatives.
//
// CPU twin: statistic.rs, operation for operation, which also explains the forms. Change both
// together.
#pragma once

#include "common/base.cuh"

HEP_SHARED constexpr uint32_t POISSON = 0;
HEP_SHARED constexpr uint32_t BARLOW_BEESTON = 1;
HEP_SHARED constexpr uint32_t ICE_CUBE = 2;
HEP_SHARED constexpr uint32_t PEARSON = 3;
HEP_SHARED constexpr uint32_t DEMBINSKI_ABDELMOTTELEB = 4;
// A prediction below this is low.
HEP_SHARED constexpr double LOW_MC = 0.00001;

// A bin's part of -ln L, and its derivatives by the bin's two sums.
HEP_SHARED struct Term {
    double value;
    double by_mc;
    double by_w2;
};

namespace statistic {

constexpr double NEGLIGIBLE = 1e-100;

__device__ inline double ln(double x, double excess) {
    constexpr uint64_t SQRT_HALF = 0x3fe6a09e667f3bcdull;
    const uint64_t shifted = uint64_t(__double_as_longlong(x)) - SQRT_HALF;
    const double exponent = double(int64_t(shifted) >> 52);
    const double mantissa = __longlong_as_double((shifted & 0x000fffffffffffffull) + SQRT_HALF);
    const double f = exponent == 0.0 ? excess : mantissa - 1.0;
    const double s = f / (2.0 + f);
    const double z = s * s, z2 = z * z;
    const double odd =
        2.0 / 3 + z2 * (2.0 / 7 + z2 * (2.0 / 11 + z2 * (2.0 / 15 + z2 * (2.0 / 19))));
    const double even =
        2.0 / 5 + z2 * (2.0 / 9 + z2 * (2.0 / 13 + z2 * (2.0 / 17 + z2 * (2.0 / 21))));
    const double tail = z * odd + z2 * even;
    return exponent * 0.6931471805599453 + (f - s * (f - tail));
}

__device__ inline double ln_1p(double x) { return ln(1.0 + x, x); }

__device__ inline double deviance(double n, double m) {
    if (n < NEGLIGIBLE) return m;
    return (m - n) - n * ln(m / n, (m - n) / n);
}

__device__ inline Term poisson(double n, double m) {
    return {deviance(n, m), n == 0.0 ? 1.0 : (m - n) / m, 0.0};
}

__device__ inline Term pearson(double n, double m) {
    const double ratio = n / m;
    return {0.5 * (n - m) * ((n - m) / m), 0.5 * (1.0 - ratio * ratio), 0.0};
}

__device__ inline Term barlow_beeston(double n, double m, double s) {
    const double mf = s / m, f = mf / m;
    const double q = mf - 1.0;
    const double root = sqrt(q * q + 4.0 * n * f);
    const double beta = q > 0.0 ? 2.0 * n * f / (root + q) : 0.5 * (root - q);
    const double t = 2.0 * (n - m) / (1.0 + mf + root);
    const double by_mc = -t / m;
    return {deviance(n, beta * m) + 0.5 * t * t * f, by_mc, -0.5 * by_mc * by_mc};
}

__device__ inline Term dembinski_abdelmotteleb(double n, double m, double s) {
    if (s <= NEGLIGIBLE * m * m) return poisson(n, m);
    const double k = m / s * m;
    const double beta = (n + k) / (m + k), excess = (n - m) / (m + k);
    const double penalty = k * (excess - ln(beta, excess));
    return {deviance(n, beta * m) + penalty, (2.0 * penalty - k * excess) / m, -penalty / s};
}

__device__ inline double2 stirling(double x) {
    const double r = 1.0 / x, z = r * r;
    const double value =
        r * (1.0 / 12 - z * (1.0 / 360 - z * (1.0 / 1260 - z * (1.0 / 1680 - z * (1.0 / 1188)))));
    const double slope =
        z * (1.0 / 12 - z * (1.0 / 120 - z * (1.0 / 252 - z * (1.0 / 240 - z * (1.0 / 132)))));
    return {value, -0.5 * r - slope};
}

__device__ inline double2 ln_rising(double a, double n) {
    double ratio = 1.0, slope = 0.0;
    for (; a < 16.0; a += 1.0) {
        ratio *= (a + n) / a;
        slope += n / (a * (a + n));
    }
    const double growth = ln_1p(n / a);
    const double2 high = stirling(a + n), low = stirling(a);
    const double leading = (a - 0.5) * growth + n * (ln(a + n, a + n - 1.0) - 1.0);
    return {leading + (high.x - low.x) - ln(ratio, ratio - 1.0), growth + (high.y - low.y) + slope};
}

__device__ inline Term ice_cube(double n, double m, double s) {
    if (m <= n && n <= LOW_MC) return {0.0, n == 0.0 ? 1.0 : 0.0, 0.0};
    const Term ceiling = {deviance(n, LOW_MC), 0.0, 0.0};
    if (m == 0.0) return ceiling;
    const double b = m / s, a = m * b + 1.0;
    const double spread = ln_1p(s / m);
    const double2 rising = ln_rising(a, n);
    const double value = a * spread + (n * ln_1p(b) - rising.x) + ln_rising(1.0, n).x;
    if (m <= n && value > ceiling.value) return ceiling;
    const double by_a = spread - rising.y, by_ln_b = (n * b - a) / (1.0 + b);
    return {value, 2.0 * b * by_a + by_ln_b / m, -(m * b * by_a + by_ln_b) / s};
}

__device__ inline Term term(uint32_t statistic, double n, double mc, double s) {
    const double m = mc < 0.0 ? 0.0 : mc;
    const bool is_raised = m < LOW_MC && n > LOW_MC;
    const double guarded = is_raised ? LOW_MC : m;
    Term term;
    if (statistic == ICE_CUBE && s > NEGLIGIBLE * m * m) {
        term = ice_cube(n, m, s);
    } else {
        if (statistic == PEARSON && n == 0.0) {
            term = {0.5 * m, 0.5, 0.0};
        } else if (m < LOW_MC && !is_raised && (n >= m || m < NEGLIGIBLE)) {
            term = {0.0, n == 0.0 ? 1.0 : 0.0, 0.0};
        } else if (statistic == PEARSON) {
            term = pearson(n, guarded);
        } else if (statistic == BARLOW_BEESTON) {
            term = barlow_beeston(n, guarded, s);
        } else if (statistic == DEMBINSKI_ABDELMOTTELEB) {
            term = dembinski_abdelmotteleb(n, guarded, s);
        } else {
            term = poisson(n, guarded);
        }
        if (is_raised) term.by_mc = 0.0;
    }
    if (mc < 0.0) term.by_mc = 0.0;
    return term;
}

}  // namespace statistic
