// The two ends of seeding for hits and seeds that stay on the device.
#include "itk/geometry.cuh"

// The caller's columns.
HEP_SHARED struct HitColumns {
    const uint64_t* id;
    const float* x;
    const float* y;
    const float* z;
    // Null if there are none.
    const float* width;
    const uint32_t* layer;
};

// What the hits say about one layer of the model. An extent is the greatest of some keys that order
// as the floats do, and the greatest of their complements.
HEP_SHARED struct LayerSurvey {
    uint32_t hits;
    uint32_t r_squared[2];
    uint32_t z[2];
};

// Seeds as a search leaves them: triplets as records, or other seeds as lists.
HEP_SHARED struct PackedSeeds {
    // Null unless they are triplets; else the other three are.
    const TripletRecord* triplets;
    const uint32_t* offsets;
    const uint32_t* hits;
    const SeedParameters* parameters;
};

// The caller's columns.
HEP_SHARED struct SeedTable {
    uint32_t* offsets;
    uint64_t* hit_ids;
    float* quality;
    float* pt;
    float* eta;
    float* phi;
    float* z0;
    float* d0;
};

namespace itk {

__device__ inline uint32_t index_of(uint32_t id, const uint32_t* ids, uint32_t n) {
    uint32_t low = 0;
    for (uint32_t high = n; low < high;) {
        const uint32_t half = (low + high) / 2;
        if (ids[half] < id) {
            low = half + 1;
        } else {
            high = half;
        }
    }
    return low < n && ids[low] == id ? low : n;
}

// With `is_shared`, the whole warp widens the same extent.
__device__ inline void widen(uint32_t (&extent)[2], float value, bool is_shared) {
    const uint32_t bits = __float_as_uint(value);
    uint32_t keys[2];
    keys[1] = bits >> 31 ? ~bits : bits | 0x80000000u;
    keys[0] = ~keys[1];
#pragma unroll
    for (uint32_t end = 0; end < 2; ++end) {
        for (uint32_t step = hep::WARP / 2; is_shared && step > 0; step /= 2) {
            keys[end] = max(keys[end], __shfl_xor_sync(hep::FULL_WARP, keys[end], step));
        }
        if (!is_shared || hep::lane() == 0) atomicMax(&extent[end], keys[end]);
    }
}

}  // namespace itk

// Checks and copies the hits, and surveys their layers.
//
// Launch:   one thread per hit, in whole warps.
// Reads:    hits[n]; layer_ids[n_layers], ascending.
// Writes:   words, as the `Points` of the hits but with indices into layer_ids; adds to
//           surveys[n_layers + 1], whose last counts the hits that break a rule or the order of
//           ids.
// Assumes:  surveys is zero; n > 0; n_layers < 65536.
// CPU twin: ExportedHits::set.
extern "C" __global__ void __launch_bounds__(HIT_BLOCK)
    itk_export_hits(HitColumns hits, const uint32_t* __restrict__ layer_ids,
                    float* __restrict__ words, LayerSurvey* __restrict__ surveys, float beam_x,
                    float beam_y, uint32_t n_layers, uint32_t n) {
    const bool is_hit = hep::global_thread() < n;
    const uint32_t hit = min(hep::global_thread(), n - 1);
    const float x = hits.x[hit] - beam_x, y = hits.y[hit] - beam_y, z = hits.z[hit];
    const float width = hits.width == nullptr ? 0.0f : hits.width[hit];
    const float r_squared = x * x + y * y;
    const bool is_valid = (fabsf(x) <= MAX_LENGTH) & (fabsf(y) <= MAX_LENGTH) &
                          (fabsf(z) <= MAX_LENGTH) & (width >= 0.0f) & (width <= MAX_LENGTH) &
                          (r_squared >= MIN_RADIUS * MIN_RADIUS) &
                          (hit == 0 || hits.id[hit - 1] < hits.id[hit]);
    const uint32_t layer = itk::index_of(hits.layer[hit], layer_ids, n_layers);
    if (is_hit) {
        words[hit] = x;
        words[n + hit] = y;
        words[2 * n + hit] = z;
        if (hits.width != nullptr) words[3 * n + hit] = width;
        reinterpret_cast<uint16_t*>(words + (hits.width == nullptr ? 3 : 4) * n)[hit] = layer;
    }
    const uint32_t entry = is_valid ? layer : n_layers;
    const uint32_t peers = __match_any_sync(hep::FULL_WARP, entry);
    const uint32_t count = __popc(peers & __ballot_sync(hep::FULL_WARP, is_hit));
    if ((peers & hep::lanes_below()) == 0) atomicAdd(&surveys[entry].hits, count);
    itk::widen(surveys[entry].r_squared, r_squared, peers == hep::FULL_WARP);
    itk::widen(surveys[entry].z, z, peers == hep::FULL_WARP);
}

// Turns each hit's index among the model's layers into one among those that have hits.
//
// Launch:   one thread per hit.
// Reads:    surveys, layers[n].
// Writes:   layers[n].
// Assumes:  itk_export_hits has run.
// CPU twin: ExportedHits::set.
extern "C" __global__ void __launch_bounds__(HIT_BLOCK)
    itk_number_layers(const LayerSurvey* __restrict__ surveys, uint16_t* __restrict__ layers,
                      uint32_t n) {
    const uint32_t hit = hep::global_thread();
    if (hit >= n) return;
    const uint32_t in_model = layers[hit];
    uint32_t index = 0;
#pragma unroll 8
    for (uint32_t layer = 0; layer < in_model; ++layer) index += surveys[layer].hits > 0;
    layers[hit] = index;
}

// Writes the seeds as columns, with the ids of their hits.
//
// Launch:   one thread per seed.
// Reads:    seeds[n]; ids.
// Writes:   table, all of it.
// Assumes:  n > 0.
// CPU twin: Seeds::from_columns and Seeds::from_triplets.
extern "C" __global__ void __launch_bounds__(HIT_BLOCK)
    itk_publish_seeds(PackedSeeds seeds, const uint64_t* __restrict__ ids, SeedTable table,
                      uint32_t n) {
    const uint32_t i = hep::global_thread();
    if (i >= n) return;
    const bool is_triplet = seeds.triplets != nullptr;
    const uint32_t first = is_triplet ? 3 * i : seeds.offsets[i];
    const uint32_t end = is_triplet ? first + 3 : seeds.offsets[i + 1];
    const uint32_t* hits = is_triplet ? seeds.triplets[i].hits : seeds.hits + first;
    const SeedParameters seed = is_triplet ? seeds.triplets[i].parameters : seeds.parameters[i];
    for (uint32_t k = first; k < end; ++k) table.hit_ids[k] = ids[hits[k - first]];
    if (i == 0) table.offsets[0] = 0;
    table.offsets[i + 1] = end;
    table.quality[i] = seed.quality;
    table.pt[i] = seed.pt;
    table.eta[i] = seed.eta;
    table.phi[i] = seed.phi;
    table.z0[i] = seed.z0;
    table.d0[i] = seed.d0;
}
