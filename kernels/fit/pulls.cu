// A gradient's way back from the bins' derivatives to the events.
#include <cfloat>

#include "fit/events.cuh"
#include "fit/pulls.cuh"

HEP_SHARED constexpr uint32_t PULL_BLOCK = 256;

__device__ inline float clamped(float pull) { return fmaxf(fminf(pull, FLT_MAX), -FLT_MAX); }

// Writes the pull of an event whose product is 0, if `pull` is not null: by its other responses if
// exactly one is 0. A whole warp calls it. Inlined, it would cost the common case registers.
__device__ __noinline__ void pull_beside_zero(const MonolithView& monolith, const StepList& steps,
                                              double by_product, float* pull) {
    __shared__ Fetch fetches[PULL_BLOCK / hep::WARP][PARTS_PER_ROUND];
    float others = 1.0f;
    uint32_t n_zeros = 0;
    for_each_response(monolith, group_of(monolith, hep::global_thread()), steps_of(steps),
                      fetches[threadIdx.x / hep::WARP], [&](float response) {
                          n_zeros += response == 0.0f;
                          others *= response == 0.0f ? 1.0f : response;
                      });
    if (pull) *pull = clamped(by_product * (n_zeros == 1 ? others : 0.0f));
}

// Gives each event's pull, and the statistic's derivative by its class factor.
//
// Launch:   one thread per event, blocks of PULL_BLOCK.
// Reads:    monolith, steps[n_dials], events, group_bins[n_groups]; products[n_events] and bins of
//           that point; event_places[n_events], the ranks by class, if there are classes.
// Writes:   pulls, every element; event_slopes[n_events] if there are classes.
// Assumes:  whole groups; one point.
// CPU twin: cpu::backward, bit for bit.
extern "C" __global__ void __launch_bounds__(PULL_BLOCK, 6)
    fit_pulls(const __grid_constant__ MonolithView monolith, const __grid_constant__ StepList steps,
              EventsView events, const uint32_t* __restrict__ group_bins,
              const float* __restrict__ products, const Bin* __restrict__ bins,
              const uint32_t* __restrict__ event_places, Pulls pulls,
              double* __restrict__ event_slopes) {
    const uint32_t event = hep::global_thread();
    if (event >= monolith.n_events) return;

    const float product = products[event];
    const Bin* bin = bins + group_bins[event / GROUP_EVENTS];
    const double scale = scale_of(events, event, 0), weight = scale * product;
    const bool counts = is_filled(events, weight);
    const double by_weight = bin->by_mc + 2.0 * weight * bin->by_w2;
    if (events.classes) {
        event_slopes[event_places[event]] =
            counts ? by_weight * events.bases[event] * product : 0.0;
    }
    // An event that is not filled may have responses that are not finite, and must add nothing.
    const bool is_zero = !counts || product == 0.0f;
    const uint32_t zeros = __ballot_sync(hep::FULL_WARP, is_zero);
    if (hep::lane() == 0) pulls.zeros[event / GROUP_EVENTS] = zeros;
    float* pull = pulls.values + event;
    *pull = counts ? clamped(by_weight * scale * product) : 0.0f;
    if (__any_sync(hep::FULL_WARP, counts && is_zero))
        pull_beside_zero(monolith, steps, by_weight * scale, counts && is_zero ? pull : nullptr);
}
