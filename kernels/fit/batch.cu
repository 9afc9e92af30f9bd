// Many points at once. A warp takes a group, as ever, but each lane takes some of the points and
// keeps the products of all 32 events in registers. So a row is read once for all points, and no
// lane idles for an event that does not respond.
#include "fit/events.cuh"

// The most segments of one dial that the points of a launch may span.
HEP_SHARED constexpr uint32_t MAX_WINDOW = 13;

// The segments of a dial that this launch's points lie in.
HEP_SHARED struct alignas(8) Window {
    uint32_t first;
    uint32_t length;
};

// What a warp needs to stage one part.
struct alignas(16) Load {
    // The row of the part's first response, in the window's first segment.
    const float4* rows;
    uint32_t stride;
    uint32_t mask;
    uint32_t dial;
    uint32_t n_segments;
};

// A block's shared memory.
struct Stage {
    // By response, then segment. An odd pitch keeps the responses in different banks.
    float4 rows[GROUP_EVENTS * MAX_WINDOW];
    Load loads[GROUP_EVENTS];
    double bases[GROUP_EVENTS];
    // Where each event's class has its factors.
    uint32_t first_factors[GROUP_EVENTS];
};
static_assert(MAX_WINDOW % 2 == 1, "the pitch is the window made odd");

// Each half of the warp copies the rows of 16 responses in one segment at a time.
__device__ inline void stage_rows(const Load& load, uint32_t pitch, float4* staged) {
    constexpr uint32_t IN_FLIGHT = 3;
    const uint32_t n_responses = __popc(load.mask);
#pragma unroll 1
    for (uint32_t response = threadIdx.x % 16; response < n_responses; response += 16) {
#pragma unroll 1
        for (uint32_t first = threadIdx.x / 16; first < load.n_segments; first += 2 * IN_FLIGHT) {
            float4 rows[IN_FLIGHT];
#pragma unroll
            for (uint32_t i = 0; i < IN_FLIGHT; ++i) {
                const uint32_t segment = first + 2 * i;
                if (segment >= load.n_segments) continue;
                rows[i] = __ldg(load.rows + uint64_t{segment} * load.stride + response);
            }
#pragma unroll
            for (uint32_t i = 0; i < IN_FLIGHT; ++i) {
                const uint32_t segment = first + 2 * i;
                if (segment < load.n_segments) staged[response * pitch + segment] = rows[i];
            }
        }
    }
}

// Brings most of a part's rows to the L2 cache, while the part before it is evaluated.
__device__ inline void prefetch_rows(const Load& load) {
    const uint32_t segment = threadIdx.x / 4, response = threadIdx.x % 4 * 4 + 1;
    if (segment < load.n_segments && response < __popc(load.mask)) {
        const float4* row = load.rows + uint64_t{segment} * load.stride + response;
        asm volatile("prefetch.global.L2 [%0];" ::"l"(row));
    }
}

__device__ inline double2 operator+(double2 a, double2 b) { return {a.x + b.x, a.y + b.y}; }

// One point's sums of weights and squares, in the order of fit_fill's shuffles.
template <class Weigh>
__device__ inline double2 sum_group(Weigh& weigh) {
    auto one = [&](uint32_t event) {
        const double weight = weigh(event);
        return double2{weight, weight * weight};
    };
    auto two = [&](uint32_t first) { return one(first) + one(first + 16); };
    auto four = [&](uint32_t first) { return two(first) + two(first + 8); };
    double2 sum = {0.0, 0.0};
#pragma unroll 1
    for (uint32_t parity = 0; parity < 2; ++parity) {
        double2 half = {0.0, 0.0};
#pragma unroll 1
        for (uint32_t first = parity; first < 4; first += 2)
            half = half + (four(first) + four(first + 4));
        sum = sum + half;
    }
    return sum;
}

template <uint32_t PER_LANE, bool PREFETCH = true>
__device__ inline void fill_batch(const MonolithView& monolith, const Step* __restrict__ steps,
                                  const Window* __restrict__ windows, const EventsView& events,
                                  double* __restrict__ sums, Oddities* oddities) {
    const uint32_t lane = threadIdx.x, first_event = blockIdx.x * GROUP_EVENTS;
    __shared__ Stage stage;
    const uint32_t first_point = blockIdx.y * PER_LANE * hep::WARP + lane;
    const uint32_t n_padded = gridDim.y * PER_LANE * hep::WARP;
    const Group group = group_of(monolith, first_event);
    stage.bases[lane] = events.bases[first_event + lane];
    stage.first_factors[lane] =
        events.classes ? events.classes[first_event + lane] * events.n_points : 0;
    __syncwarp();
    float products[PER_LANE][GROUP_EVENTS];
#pragma unroll
    for (uint32_t i = 0; i < PER_LANE; ++i) {
#pragma unroll
        for (float& product : products[i]) product = 1.0f;
    }

#pragma unroll 1
    for (uint32_t index = 0; index < group.n_parts; ++index) {
        const uint32_t place = index % GROUP_EVENTS;
        __syncwarp();
        if (place == 0) {
            Load own = {};
            if (index + lane < group.n_parts) {
                const Part part = group.parts[index + lane];
                const RunEntry run = group.runs[part.place >> TILE_BITS];
                const Window window = windows[run.dial];
                const float4* rows = locate(monolith, part, run, {window.first, 0.0f}).rows;
                own = {rows, run.stride, part.mask, run.dial, window.length};
            }
            stage.loads[lane] = own;
            __syncwarp();
        }
        const Load load = stage.loads[place];
        const uint32_t pitch = load.n_segments | 1;
        Step own_steps[PER_LANE];
#pragma unroll
        for (uint32_t i = 0; i < PER_LANE; ++i) {
            own_steps[i] = steps[load.dial * n_padded + first_point + i * hep::WARP];
        }
        if (PREFETCH && place + 1 < GROUP_EVENTS) prefetch_rows(stage.loads[place + 1]);
        stage_rows(load, pitch, stage.rows);
        __syncwarp();

        // From a vote, the compiler knows that all lanes branch alike.
        const uint32_t mask = __ballot_sync(hep::FULL_WARP, load.mask >> lane & 1);
        const float4* response = stage.rows;
#pragma unroll
        for (uint32_t event = 0; event < GROUP_EVENTS; ++event) {
            if (!(mask >> event & 1)) continue;
#pragma unroll
            for (uint32_t i = 0; i < PER_LANE; ++i) {
                products[i][event] *= cubic(response[own_steps[i].segment], own_steps[i].offset);
            }
            response += pitch;
        }
    }

    const uint32_t n_groups = monolith.n_events / GROUP_EVENTS;
    // A point's products move to shared memory, where a loop can index them.
    float* own_products = &stage.rows[0].x + lane;
    __syncwarp();
#pragma unroll
    for (uint32_t i = 0; i < PER_LANE; ++i) {
        const uint32_t point = first_point + i * hep::WARP;
        if (point >= events.n_points) return;
#pragma unroll
        for (uint32_t event = 0; event < GROUP_EVENTS; ++event) {
            own_products[event * hep::WARP] = products[i][event];
        }
        Oddities odd = {0, 0};
        auto weigh = [&](uint32_t event) {
            const uint32_t first_factor = stage.first_factors[event];
            const double factor =
                events.classes ? __ldg(events.factors + first_factor + point) : 1.0;
            const double weight = stage.bases[event] * factor * own_products[event * hep::WARP];
            odd.negative += is_negative(weight);
            odd.non_finite += !isfinite(weight);
            return is_filled(events, weight) ? weight : 0.0;
        };
        const double2 sum = sum_group(weigh);
        double* own_sums = sums_of(sums, n_groups, point) + first_event / GROUP_EVENTS;
        own_sums[0] = sum.x;
        own_sums[n_groups] = sum.y;
        if (odd.negative) atomicAdd(&oddities[point].negative, odd.negative);
        if (odd.non_finite) atomicAdd(&oddities[point].non_finite, odd.non_finite);
    }
}

// Sums each group's weights and their squares, at up to 32 points for each row of blocks.
//
// Launch:   a block of one warp per group.
// Reads:    monolith, windows[n_dials], events; steps by dial, then point, padded to whole rows of
//           blocks, each with its segment counted from its window's first.
// Writes:   sums[n_points * 2 * n_groups], every element; adds to oddities[n_points].
// Assumes:  whole groups; no window is longer than MAX_WINDOW; padded steps lie in the window too.
// CPU twin: cpu::fill, bit for bit.
extern "C" __global__ void __launch_bounds__(hep::WARP, 24)
    fit_fill_32(MonolithView monolith, const Step* __restrict__ steps,
                const Window* __restrict__ windows, EventsView events, double* __restrict__ sums,
                Oddities* oddities) {
    fill_batch<1>(monolith, steps, windows, events, sums, oddities);
}

// As fit_fill_32, at up to 64 points for each row of blocks.
extern "C" __global__ void __launch_bounds__(hep::WARP, 16)
    fit_fill_64(MonolithView monolith, const Step* __restrict__ steps,
                const Window* __restrict__ windows, EventsView events, double* __restrict__ sums,
                Oddities* oddities) {
    fill_batch<2>(monolith, steps, windows, events, sums, oddities);
}

// As fit_fill_32, at up to 128 points for each row of blocks.
extern "C" __global__ void __launch_bounds__(hep::WARP, 12)
    fit_fill_128(MonolithView monolith, const Step* __restrict__ steps,
                 const Window* __restrict__ windows, EventsView events, double* __restrict__ sums,
                 Oddities* oddities) {
    fill_batch<4>(monolith, steps, windows, events, sums, oddities);
}
