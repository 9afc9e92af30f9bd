// A list of hits for each cluster: all of them in the order of their ids, or those that have a time
// in the order of their times. And from the latter, each cluster's time.
#include "hits.cuh"

// The longest list that is put in order by counting, which takes the square of its length.
constexpr uint32_t MAX_COUNTED = 1024;
constexpr uint32_t UNLISTED = 0xffffffffu;

HEP_SHARED struct ListsView {
    // Each hit's cluster, or NOISE.
    const int32_t* cluster;
    // Where each cluster's list begins; n + 1 of them, the last being the total.
    uint32_t* starts;
    // The lists, one after the other.
    uint32_t* rows;
    // Room for a key per hit.
    uint64_t* keys;
    // Whether these are the lists of times.
    uint64_t by_time;
};

// How a time is found; see `cpu::time`.
HEP_SHARED struct Timing {
    uint32_t min_hits;
    // Whether a window of no width is empty, as in CMSSW.
    uint32_t is_strict;
    float window;
    float tolerance;
    float no_time;
    float no_error;
};

__device__ __forceinline__ bool is_listed(const HitsView& hits, const ListsView& lists,
                                          uint32_t row) {
    if (lists.cluster[row] == NOISE) return false;
    return !lists.by_time || (hits.time_error[row] > 0.0f && !is_tile(hits, row));
}

// What orders a list before the rank does.
__device__ __forceinline__ uint32_t time_key(const HitsView& hits, const ListsView& lists,
                                             uint32_t row) {
    return lists.by_time ? to_ordered(hits.time[row]) : 0;
}

// Counts each list's hits.
//
// Launch:   a thread per rank.
// Reads:    hits, lists.cluster[n].
// Writes:   lists.starts (counts), zero at launch; in lists.rows[n], each rank's place in its list
//           or UNLISTED.
// Assumes:  labels are below n.
// CPU twin: cpu::members::group, as for the three kernels that follow.
extern "C" __global__ void __launch_bounds__(BLOCK)
    hgcal_list_count(HitsView hits, ListsView lists) {
    const uint32_t rank = hep::global_thread();
    if (rank >= hits.n) return;
    const uint32_t row = row_of(hits, rank);
    lists.rows[rank] =
        is_listed(hits, lists, row) ? atomicAdd(&lists.starts[lists.cluster[row]], 1u) : UNLISTED;
}

// Puts each hit's key, its time and then its rank, somewhere in its list.
//
// Launch:   a thread per rank.
// Reads:    hits, lists.cluster, lists.starts, the places in lists.rows.
// Writes:   lists.keys[total].
// CPU twin: cpu::members::group, with hgcal_list_order.
extern "C" __global__ void __launch_bounds__(BLOCK)
    hgcal_list_scatter(HitsView hits, ListsView lists) {
    const uint32_t rank = hep::global_thread();
    if (rank >= hits.n || lists.rows[rank] == UNLISTED) return;
    const uint32_t row = row_of(hits, rank);
    lists.keys[lists.starts[lists.cluster[row]] + lists.rows[rank]] =
        uint64_t(time_key(hits, lists, row)) << 32 | rank;
}

// Places each hit after those of its list that have smaller keys.
//
// Launch:   a thread per hit.
// Reads:    lists.cluster, lists.starts, lists.keys[total].
// Writes:   lists.rows[total]; report->long_lists if a list was left out of order.
// CPU twin: cpu::members::group, and the sort in cpu::time::estimate.
extern "C" __global__ void __launch_bounds__(BLOCK)
    hgcal_list_order(HitsView hits, ListsView lists, Report* report) {
    const uint32_t index = hep::global_thread();
    if (index >= lists.starts[hits.n]) return;
    const uint64_t key = lists.keys[index];
    const uint32_t row = row_of(hits, uint32_t(key)), cluster = lists.cluster[row];
    const uint32_t begin = lists.starts[cluster], end = lists.starts[cluster + 1];
    uint32_t place = begin;
    if (end - begin <= MAX_COUNTED) {
        for (uint32_t other = begin; other < end; ++other) place += lists.keys[other] < key;
    } else {
        place = index;
        if (index == begin) report->long_lists = 1;
    }
    lists.rows[place] = row;
}

// Makes the pairs whose stable sort gives lists of any length.
//
// Launch:   a thread per rank.
// Reads:    hits, lists.cluster[n].
// Writes:   lists.keys[n], lists.rows[n]. A key is the cluster, or n if the hit is in no list;
//           for lists of times, above 32 bits of time.
// CPU twin: as hgcal_list_order.
extern "C" __global__ void __launch_bounds__(BLOCK)
    hgcal_list_keys(HitsView hits, ListsView lists) {
    const uint32_t rank = hep::global_thread();
    if (rank >= hits.n) return;
    const uint32_t row = row_of(hits, rank);
    const uint64_t list = is_listed(hits, lists, row) ? lists.cluster[row] : hits.n;
    lists.keys[rank] = lists.by_time ? list << 32 | time_key(hits, lists, row) : list;
    lists.rows[rank] = row;
}

// Gives each cluster the weighted mean time of the hits in and around its densest window.
//
// Launch:   a thread per hit.
// Reads:    hits.time, hits.time_error, n_clusters, lists of times.
// Writes:   times[n_clusters], errors[n_clusters].
// CPU twin: cpu::time::estimate, bit for bit.
extern "C" __global__ void __launch_bounds__(BLOCK)
    hgcal_time(HitsView hits, ListsView lists, Timing timing,
               const uint32_t* __restrict__ n_clusters, float* __restrict__ times,
               float* __restrict__ errors) {
    const uint32_t cluster = hep::global_thread();
    if (cluster >= *n_clusters) return;
    const uint32_t* rows = lists.rows + lists.starts[cluster];
    const uint32_t n_timed = lists.starts[cluster + 1] - lists.starts[cluster];
    const uint32_t n = n_timed >= timing.min_hits ? n_timed : 0;

    uint32_t most = 0;
    float low = 0.0f, high = 0.0f, tolerance = timing.tolerance;
    for (uint32_t first = 0; first + most < n; ++first) {
        const float start = hits.time[rows[first]], reach = timing.window + tolerance;
        const uint32_t most_before = most;
        while (first + most < n && hits.time[rows[first + most]] - start <= reach) ++most;
        if (most > most_before) {
            low = start;
            high = hits.time[rows[first + most - 1]];
            tolerance = fminf(tolerance, fabsf(timing.window - (high - low)));
        }
    }

    const float half = (high - low) / 2.0f;
    const bool keeps_window = !timing.is_strict && most >= min(n, 2u);
    double weights = 0.0, moment = 0.0;
    for (uint32_t hit = 0; hit < n; ++hit) {
        const float time = hits.time[rows[hit]];
        const double error = hits.time_error[rows[hit]];
        if ((low - half < time && time < high + half) ||
            (keeps_window && low <= time && time <= high)) {
            const double weight = 1.0 / (error * error);
            weights += weight;
            moment += weight * double(time);
        }
    }
    times[cluster] = weights > 0.0 ? float(moment / weights) : timing.no_time;
    errors[cluster] = weights > 0.0 ? float(1.0 / sqrt(weights)) : timing.no_error;
}
