// A warp's search for the doublets of one middle hit. CPU twin: cpu::doublets.
#pragma once

#include "common/scan.cuh"
#include "itk/sorted.cuh"

namespace itk {

constexpr uint32_t QUEUE_LENGTH = 2 * hep::WARP;

// Inner doublets fill `doublets` from the front, and outer ones from the back.
struct Scratch {
    Doublet* doublets;
    Triplet* triplets;
    uint32_t capacity;
};

struct DoubletCounts {
    uint32_t inner, outer;
};

// The candidates on the layer that one lane looks after.
struct Candidates {
    Window window;
    Arc arc;
    bool in_barrel;
};

// Few candidates pass the cheap cuts, so those that do wait in a queue until they fill the warp.
class DoubletSearch {
   public:
    __device__ DoubletSearch(const Middle& m, const SortedHits& hits, const Cuts& cuts,
                             const Scratch& scratch, uint32_t* queue)
        : m(m), hits(hits), cuts(cuts), scratch(scratch), queue(queue) {}

    // Counts the doublets, which are intact in `scratch` if they fit. It may stop early once it
    // knows that one side has none.
    __device__ DoubletCounts run() {
        for (uint32_t first = 0; first < hits.n_layers; first += hep::WARP) {
            const Candidates own = candidates_on(first + hep::lane());
            const uint32_t inward = own.window.reaches_inward ? own.arc.count : 0;
            const uint32_t outward = own.window.reaches_outward ? own.arc.count : 0;
            const bool inward_first = hep::warp_sum(int32_t(inward - outward)) < 0;
            const uint32_t early = inward_first ? inward : outward;
#pragma unroll 1
            for (uint32_t pass = 0; pass < 2; ++pass) {
                sift(own, pass == 0 ? early : own.arc.count - early);
                const bool is_last = first + hep::WARP >= hits.n_layers;
                if (is_last && !lanes_where(inward_first ? saw_inner : saw_outer)) return {0, 0};
            }
        }
        drain(queued);
        return counts;
    }

   private:
    const Middle& m;
    const SortedHits& hits;
    const Cuts& cuts;
    const Scratch& scratch;
    // Each entry is twice a place among the sorted hits, plus 1 in a barrel.
    uint32_t* queue;
    uint32_t queued = 0;
    DoubletCounts counts = {0, 0};
    // Whether this lane has queued a candidate of that side.
    bool saw_inner = false, saw_outer = false;

    __device__ Candidates candidates_on(uint32_t index) const {
        Candidates found = {};
        if (index >= hits.n_layers || index == m.layer) return found;
        const EventLayer layer = hits.layers[index];
        const LayerShape shape = hits.shapes[layer.shape];
        found.in_barrel = shape.is_barrel;
        found.window = window(m, layer, shape, cuts);
        if (found.window.reaches_inward || found.window.reaches_outward) {
            found.arc = arc_around(m.phi, found.window.reach, layer, hits.cell_starts);
        }
        return found;
    }

    // Tests the first `count` candidates of every lane, as one list that the warp shares evenly.
    __device__ void sift(const Candidates& own, uint32_t count) {
        const uint32_t own_end = hep::warp_inclusive_sum(count);
        const uint32_t total = from_lane(own_end, hep::WARP - 1);
        const uint32_t own_shift = own.arc.first - (own_end - count);
        const uint32_t barrels = lanes_where(own.in_barrel);
        for (uint32_t done = 0; done < total; done += hep::WARP) {
            const uint32_t index = min(done + hep::lane(), total - 1);
            uint32_t owner = 0;
#pragma unroll
            for (uint32_t step = hep::WARP / 2; step > 0; step /= 2) {
                if (from_lane(own_end, owner + step - 1) <= index) owner += step;
            }
            uint32_t place = index + from_lane(own_shift, owner);
            const uint32_t length = from_lane(own.arc.length, owner);
            if (place >= from_lane(own.arc.end, owner)) place -= length;
            const float4 s = __ldg(hits.positions + place);
            const float low = from_lane(own.window.low, owner);
            const float high = from_lane(own.window.high, owner);
            const bool in_barrel = (barrels >> owner) & 1;
            const bool passes =
                (done + hep::lane() < total) & is_compatible(m, s, in_barrel, low, high, cuts);
            saw_inner |= passes & (s.w < m.r);
            saw_outer |= passes & (s.w > m.r);
            const uint32_t passing = lanes_where(passes);
            if (passes) queue[queued + rank_in(passing)] = 2 * place + in_barrel;
            queued += __popc(passing);
            if (queued >= hep::WARP) drain(hep::WARP);
        }
    }

    // Applies the remaining cuts to the last `count` queued candidates, and stores their doublets.
    __device__ void drain(uint32_t count) {
        __syncwarp();
        queued -= count;
        const bool has_entry = hep::lane() < count;
        const uint32_t entry = has_entry ? queue[queued + hep::lane()] : 0;
        const float4 s = __ldg(hits.positions + entry / 2);
        const HitTag tag = hits.tags[entry / 2];
        const bool passes = has_entry && is_near_enough(m, s, tag.slice, cuts);
        const bool is_outer = s.w > m.r;
        const uint32_t inners = lanes_where(passes && !is_outer);
        const uint32_t outers = lanes_where(passes && is_outer);
        const uint32_t slot = is_outer ? scratch.capacity - 1 - counts.outer - rank_in(outers)
                                       : counts.inner + rank_in(inners);
        counts.inner += __popc(inners);
        counts.outer += __popc(outers);
        if (passes && counts.inner + counts.outer <= scratch.capacity) {
            scratch.doublets[slot] = doublet(m, s, tag.hit, entry % 2);
        }
        __syncwarp();
    }
};

}  // namespace itk
