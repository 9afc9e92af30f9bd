// Many points at once. A warp takes some events of a group, and each lane takes some of the points
// and keeps those events' products in registers. So a row is read once for all points, and no lane
// idles for an event that does not respond. What bounds it is that each lane must read its own
// segment's row from shared memory: 16 bytes for every response and point.
#include "fit/events.cuh"

// The events of one warp, and the threads that so make up a group.
HEP_SHARED constexpr uint32_t WARP_EVENTS = 16;
HEP_SHARED constexpr uint32_t BATCH_BLOCK = GROUP_EVENTS / WARP_EVENTS * 32;
// The most segments of one dial that the points of a launch may span. Being odd, it also keeps the
// staged responses in different banks.
HEP_SHARED constexpr uint32_t MAX_WINDOW = 13;
// A warp requests rows a part ahead: those of 8 responses in so many fours of segments.
constexpr uint32_t ROWS_AHEAD = 2;

// The segments of a dial that this launch's points lie in.
HEP_SHARED struct alignas(8) Window {
    uint32_t first;
    uint32_t length;
};

// Where one dial stands at the points of one lane, which are a warp apart.
HEP_SHARED struct BatchSteps {
    // Four for each dial and lane.
    const float4* offsets;
    // A byte for each of those: the segment, counted from its window's first.
    const uint32_t* segments;
    const Window* windows;
};

// What a warp needs of one part.
struct alignas(16) Load {
    // The row of the warp's first response, in the window's first segment.
    const float4* rows;
    uint32_t stride;
    // A bit for each of the warp's events that responds.
    uint16_t mask;
    uint16_t n_segments;
};

// A warp's shared memory while it multiplies.
struct Stage {
    float4 rows[WARP_EVENTS][MAX_WINDOW];
    Load loads[hep::WARP];
    uint32_t dials[hep::WARP];
};

// What a lane has requested of a part.
struct Request {
    float4 rows[ROWS_AHEAD];
    float4 offsets;
    uint32_t segments;
    uint32_t mask;
    uint32_t n_segments;
};

// Locates the next 32 parts after the first `done`, keeps those that the warp's events have a share
// in, and gives their number.
__device__ inline uint32_t locate_loads(const MonolithView& monolith, const Group& group,
                                        const Window* windows, uint32_t done, Stage& stage) {
    const uint32_t first_event = threadIdx.x / hep::WARP * WARP_EVENTS;
    const Part part = done + hep::lane() < group.n_parts ? group.parts[done + hep::lane()] : Part{};
    const uint16_t mask = part.mask >> first_event & ((1u << WARP_EVENTS) - 1);
    const uint32_t kept = __ballot_sync(hep::FULL_WARP, mask);
    __syncwarp();
    if (mask) {
        const RunEntry run = group.runs[part.place >> TILE_BITS];
        const Window window = windows[run.dial];
        const float4* rows = locate(monolith, part, run, {window.first, 0.0f}).rows +
                             __popc(part.mask & ((1u << first_event) - 1));
        const uint32_t index = __popc(kept & hep::lanes_below());
        stage.loads[index] = {rows, run.stride, mask, uint16_t(window.length)};
        stage.dials[index] = run.dial;
    }
    __syncwarp();
    return __popc(kept);
}

// A lane copies the row of one response in every fourth segment.
__device__ inline uint32_t own_response() { return hep::lane() % 8; }
__device__ inline uint32_t own_segment(uint32_t turn) { return hep::lane() / 8 + 4 * turn; }

__device__ inline bool is_ahead(const Request& request, uint32_t turn) {
    return own_response() < __popc(request.mask) && own_segment(turn) < request.n_segments;
}

__device__ inline void request_part(const BatchSteps& steps, const Stage& stage, uint32_t index,
                                    Request& request) {
    const Load load = stage.loads[index];
    request.mask = load.mask;
    request.n_segments = load.n_segments;
#pragma unroll
    for (uint32_t turn = 0; turn < ROWS_AHEAD; ++turn) {
        const float4* rows = load.rows + uint64_t{own_segment(turn)} * load.stride;
        if (is_ahead(request, turn)) request.rows[turn] = __ldcg(rows + own_response());
    }
    const uint32_t place = stage.dials[index] * hep::WARP + hep::lane();
    request.offsets = __ldg(steps.offsets + place);
    request.segments = __ldg(steps.segments + place);
}

// Stages the rows that were requested, and then any others.
__device__ inline void stage_rows(const Request& request, uint32_t index, Stage& stage) {
    __syncwarp();
#pragma unroll
    for (uint32_t turn = 0; turn < ROWS_AHEAD; ++turn) {
        if (is_ahead(request, turn))
            stage.rows[own_response()][own_segment(turn)] = request.rows[turn];
    }
    const uint32_t n_responses = __popc(request.mask);
    if (n_responses > 8 || request.n_segments > 4 * ROWS_AHEAD) {
        const Load load = stage.loads[index];
        for (uint32_t response = own_response(); response < n_responses; response += 8) {
            for (uint32_t turn = response < 8 ? ROWS_AHEAD : 0;
                 own_segment(turn) < request.n_segments; turn += 2) {
                const uint32_t first = own_segment(turn), second = own_segment(turn + 1);
                const bool has_second = second < request.n_segments;
                const float4 row = __ldcg(load.rows + uint64_t{first} * load.stride + response);
                if (has_second)
                    stage.rows[response][second] =
                        __ldcg(load.rows + uint64_t{second} * load.stride + response);
                stage.rows[response][first] = row;
            }
        }
    }
    __syncwarp();
}

// Multiplies the staged responses into the products of their events.
template <uint32_t PER_LANE>
__device__ inline void multiply(const Stage& stage, uint32_t mask, float4 lane_offsets,
                                uint32_t segments, float (&products)[WARP_EVENTS][PER_LANE]) {
    const float offsets[] = {lane_offsets.x, lane_offsets.y, lane_offsets.z, lane_offsets.w};
    const float4* next_rows[PER_LANE];
    float4 rows[PER_LANE];
#pragma unroll
    for (uint32_t i = 0; i < PER_LANE; ++i)
        next_rows[i] = stage.rows[0] + (segments >> 8 * i & 0xff);
    auto read_response = [&] {
#pragma unroll
        for (uint32_t i = 0; i < PER_LANE; ++i) {
            rows[i] = *next_rows[i];
            next_rows[i] += MAX_WINDOW;
        }
    };
    // Each response is read while the branches look for its event. They are branches because a
    // read that is predicated away still costs half as much.
    read_response();
#pragma unroll
    for (uint32_t event = 0; event < WARP_EVENTS; ++event) {
        if (!(mask >> event & 1)) continue;
#pragma unroll
        for (uint32_t i = 0; i < PER_LANE; ++i) products[event][i] *= cubic(rows[i], offsets[i]);
        if (mask < 2u << event) return;
        read_response();
    }
}

__device__ inline double2 operator+(double2 a, double2 b) { return {a.x + b.x, a.y + b.y}; }

// One point's sums of weights and squares, in the order of fit_fill's shuffles.
template <class Weigh>
__device__ inline double2 sum_group(Weigh weigh) {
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
        for (uint32_t first = parity; first < 4; first += 2) {
            half = half + (four(first) + four(first + 4));
        }
        sum = sum + half;
    }
    return sum;
}

template <uint32_t PER_LANE>
__device__ inline void fill_batch(const MonolithView& monolith, const BatchSteps& steps,
                                  const EventsView& events, double* __restrict__ sums,
                                  Oddities* oddities) {
    __shared__ union {
        Stage stages[BATCH_BLOCK / hep::WARP];
        float products[GROUP_EVENTS][PER_LANE * hep::WARP];
    } shared;
    __shared__ double bases[GROUP_EVENTS];
    __shared__ uint32_t first_factors[GROUP_EVENTS];
    const uint32_t first_event = blockIdx.x * GROUP_EVENTS, warp = threadIdx.x / hep::WARP;
    const Group group = group_of(monolith, first_event);
    if (warp == 0) {
        const uint32_t event = first_event + threadIdx.x;
        bases[threadIdx.x] = events.bases[event];
        if (events.classes) first_factors[threadIdx.x] = events.classes[event] * events.n_points;
    }

    float products[WARP_EVENTS][PER_LANE];
#pragma unroll
    for (auto& of_event : products) {
#pragma unroll
        for (float& product : of_event) product = 1.0f;
    }
    Stage& stage = shared.stages[warp];
    Request request = {};
#pragma unroll 1
    for (uint32_t done = 0; done < group.n_parts; done += hep::WARP) {
        const uint32_t n_loads = locate_loads(monolith, group, steps.windows, done, stage);
        if (n_loads > 0) request_part(steps, stage, 0, request);
#pragma unroll 1
        for (uint32_t index = 0; index < n_loads; ++index) {
            stage_rows(request, index, stage);
            // From a vote, the compiler knows that all lanes branch alike.
            const uint32_t mask = __ballot_sync(hep::FULL_WARP, request.mask >> hep::lane() & 1);
            const float4 offsets = request.offsets;
            const uint32_t segments = request.segments;
            if (index + 1 < n_loads) request_part(steps, stage, index + 1, request);
            multiply(stage, mask, offsets, segments, products);
        }
    }

    __syncthreads();
#pragma unroll
    for (uint32_t event = 0; event < WARP_EVENTS; ++event) {
#pragma unroll
        for (uint32_t i = 0; i < PER_LANE; ++i) {
            shared.products[warp * WARP_EVENTS + event][i * hep::WARP + hep::lane()] =
                products[event][i];
        }
    }
    __syncthreads();
    const uint32_t n_groups = monolith.n_events / GROUP_EVENTS;
#pragma unroll 1
    for (uint32_t point = threadIdx.x; point < events.n_points; point += BATCH_BLOCK) {
        Oddities odd = {0, 0};
        const double2 sum = sum_group([&](uint32_t event) {
            const double factor =
                events.classes ? __ldg(events.factors + first_factors[event] + point) : 1.0;
            const double weight = bases[event] * factor * shared.products[event][point];
            odd.negative += is_negative(weight);
            odd.non_finite += !isfinite(weight);
            return is_filled(events, weight) ? weight : 0.0;
        });
        double* own_sums = sums_of(sums, n_groups, point) + blockIdx.x;
        own_sums[0] = sum.x;
        own_sums[n_groups] = sum.y;
        if (odd.negative) atomicAdd(&oddities[point].negative, odd.negative);
        if (odd.non_finite) atomicAdd(&oddities[point].non_finite, odd.non_finite);
    }
}

// Sums each group's weights and their squares, at up to 32 points.
//
// Launch:   a block of BATCH_BLOCK per group.
// Reads:    monolith, steps, events.
// Writes:   sums[n_points * 2 * n_groups], every element; adds to oddities[n_points].
// Assumes:  whole groups; no window is longer than MAX_WINDOW; the steps of absent points lie in
//           their windows too.
// CPU twin: cpu::fill, bit for bit.
extern "C" __global__ void __launch_bounds__(BATCH_BLOCK, 8)
    fit_fill_32(MonolithView monolith, BatchSteps steps, EventsView events,
                double* __restrict__ sums, Oddities* oddities) {
    fill_batch<1>(monolith, steps, events, sums, oddities);
}

// As fit_fill_32, at up to 64 points.
extern "C" __global__ void __launch_bounds__(BATCH_BLOCK, 8)
    fit_fill_64(MonolithView monolith, BatchSteps steps, EventsView events,
                double* __restrict__ sums, Oddities* oddities) {
    fill_batch<2>(monolith, steps, events, sums, oddities);
}

// As fit_fill_32, at up to 128 points.
extern "C" __global__ void __launch_bounds__(BATCH_BLOCK, 8)
    fit_fill_128(MonolithView monolith, BatchSteps steps, EventsView events,
                 double* __restrict__ sums, Oddities* oddities) {
    fill_batch<4>(monolith, steps, events, sums, oddities);
}
