// Input that a caller already has on the device: digis as columns, and an event's raw bytes.
#include "detector.cuh"

// Words of one bit per strip.
HEP_SHARED constexpr uint32_t TAKEN_WORDS_PER_SLOT = 8;
static_assert(32 * TAKEN_WORDS_PER_SLOT == CHANNEL_STRIPS);

// The digis that reached no slot.
HEP_SHARED struct Unplaced {
    uint32_t n_invalid;  // Out of range, or a strip's second.
    uint32_t n_without_conditions;
};

// Checks each digi and adds it to its slot. Their order within a slot varies from run to run, and
// no later kernel depends on it.
//
// Launch:   one thread per digi, any block size.
// Reads:    det_id, strip and adc[n_digis]; modules[n_modules], by rising id.
// Writes:   slots[3 per module], digis[256 per slot], taken[TAKEN_WORDS_PER_SLOT per slot] and
//           unplaced; all but digis are zero at launch.
// CPU twin: SortedDigis::fill.
extern "C" __global__ void sistrip_place_digis(const uint32_t* __restrict__ det_id,
                                               const uint16_t* __restrict__ strip,
                                               const uint16_t* __restrict__ adc, uint32_t n_digis,
                                               const Module* __restrict__ modules,
                                               uint32_t n_modules, Span* slots, uint32_t* digis,
                                               uint32_t* taken, Unplaced* unplaced) {
    const uint32_t row = hep::global_thread();
    if (row >= n_digis) return;
    const uint32_t own_id = det_id[row], own_strip = strip[row], own_adc = adc[row];
    uint32_t module = 0;
    for (uint32_t end = n_modules; module < end;) {
        const uint32_t middle = (module + end) / 2;
        if (modules[middle].det_id < own_id) {
            module = middle + 1;
        } else {
            end = middle;
        }
    }
    const bool is_known = module < n_modules && modules[module].det_id == own_id;
    const uint32_t place = module * MODULE_STRIPS + own_strip, bit = 1u << place % 32;
    if (own_adc > 255 || own_strip >= (is_known ? modules[module].n_strips : MODULE_STRIPS) ||
        (is_known && atomicOr(&taken[place / 32], bit) & bit)) {
        atomicAdd(&unplaced->n_invalid, 1);
    } else if (!is_known) {
        atomicAdd(&unplaced->n_without_conditions, 1);
    } else {
        const uint32_t slot = place / CHANNEL_STRIPS, rank = atomicAdd(&slots[slot].len, 1);
        if (rank == 0) slots[slot].start = slot * CHANNEL_STRIPS;
        digis[slot * CHANNEL_STRIPS + rank] = own_strip << DIGI_STRIP_SHIFT | own_adc;
    }
}

// A word of an event.
HEP_SHARED struct Landmark {
    uint64_t index;
    uint64_t word;
};

// Lists, in no fixed order, the few words that the host needs to find an event's fragments: each
// trailer whose length leads to a header, that header, the word after the trailer, and word 0.
//
// Launch:   one thread per word, any block size.
// Reads:    words[n_words].
// Writes:   n_landmarks, zero at launch; landmarks[room], complete only if that many fit.
// CPU twin: none; FragmentIndex::by_walking reads no other word to any effect.
extern "C" __global__ void sistrip_find_landmarks(const uint64_t* __restrict__ words,
                                                  uint32_t n_words, Landmark* landmarks,
                                                  uint32_t room, uint32_t* n_landmarks) {
    const auto list = [&](uint32_t index) {
        const uint32_t at = atomicAdd(n_landmarks, 1);
        if (at < room) landmarks[at] = {index, words[index]};
    };
    const uint32_t index = hep::global_thread();
    if (index >= n_words) return;
    if (index == 0) list(0);
    const uint32_t len = words[index] >> 32 & 0xffffff;
    if (words[index] >> 60 != 0xa || len < 2 || len > index + 1) return;
    if (words[index + 1 - len] >> 60 != 0x5) return;
    list(index);
    list(index + 1 - len);
    if (index + 1 < n_words) list(index + 1);
}
