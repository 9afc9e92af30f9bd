// FED fragments to digis.
#include "fragment.cuh"

constexpr uint32_t CHANNEL_LANES = 4;
HEP_SHARED constexpr uint32_t UNPACK_BLOCK = 384;
static_assert(UNPACK_BLOCK == FED_CHANNELS * CHANNEL_LANES);
HEP_SHARED constexpr uint32_t GATHER_BLOCK = 256;
// Three times the largest fragment at a pile-up of 70. Larger ones are read in place.
constexpr uint32_t STAGED_WORDS = 2048;

// In place of a slot: the channel is not cabled.
HEP_SHARED constexpr uint32_t SLOT_UNCABLED = 0xffffffffu;
// In place of a slot: the channel's module is not in the conditions.
HEP_SHARED constexpr uint32_t SLOT_NO_CONDITIONS = 0xfffffffeu;
// The verdict on a sound fragment that has dropped channels.
HEP_SHARED constexpr uint8_t SEE_CHANNELS = 0xff;

// What was dropped from an event.
HEP_SOA struct VerdictsView {
    uint8_t* fragments;  // One per FED.
    uint8_t* channels;   // 96 per FED, written only where its verdict is SEE_CHANNELS.
};

// What became of this thread's channel.
struct Outcome {
    uint8_t fragment_verdict;
    uint8_t channel_verdict;
    Span digis;  // Counted from the fragment's start.
};

__device__ __forceinline__ Outcome unpack_fragment(const uint64_t* words, uint32_t n_words,
                                                   uint32_t slot, Checks checks, bool saturates,
                                                   uint32_t* digis) {
    __shared__ Span channels[FED_CHANNELS];
    Fragment fragment;
    if (const uint8_t verdict = fragment.open(words, n_words, checks)) return {verdict};
    if (__syncthreads_or(threadIdx.x < hep::WARP && !fragment.locate(channels))) {
        return {DROP_BAD_CHANNEL_CHAIN};
    }
    Channel channel;
    const uint8_t verdict = fragment.open_channel(threadIdx.x / CHANNEL_LANES, channels, channel);
    if (slot >= SLOT_NO_CONDITIONS) {
        if (channel.end == 0) return {};
        return {SOUND, slot == SLOT_UNCABLED ? DROP_UNCABLED : DROP_NO_CONDITIONS};
    }
    // A sample takes at least a byte, so the digis fit at the indices of their channel's bytes.
    const Decoded decoded =
        decode<CHANNEL_LANES>(fragment.payload(), channel, saturates, digis + channel.start);
    return {SOUND, decoded.was_cut ? DROP_BAD_GROUP : verdict, {channel.start, decoded.n_digis}};
}

// Tests each fragment, finds its channels and decodes those that have a slot.
//
// Launch:   a block of UNPACK_BLOCK threads per strip FED.
// Reads:    event: a Span of bytes per FED, then the fragments; slot_of_channel[96 per FED].
// Writes:   slots: for every channel that has one, its Span of digis[bytes of the event];
//           verdicts, only where something was dropped.
// Assumes:  spans are whole words inside the event; verdicts.fragments is SOUND at launch.
// CPU twin: cpu::locate and format::Groups.
extern "C" __global__ void __launch_bounds__(UNPACK_BLOCK)
    sistrip_unpack(const uint64_t* __restrict__ event, const uint32_t* __restrict__ slot_of_channel,
                   Checks checks, uint32_t saturates, Span* __restrict__ slots,
                   uint32_t* __restrict__ digis, VerdictsView verdicts) {
    __shared__ uint64_t staged[STAGED_WORDS];
    __shared__ uint8_t channel_verdicts[FED_CHANNELS];
    const uint32_t fed = blockIdx.x, channel = threadIdx.x / CHANNEL_LANES;
    const Span bytes = reinterpret_cast<const Span*>(event)[fed];
    const uint32_t slot = slot_of_channel[fed * FED_CHANNELS + channel];
    const uint64_t* words = event + bytes.start / 8;
    const uint32_t n_words = bytes.len / 8;

    if (n_words == 0) {
        if (threadIdx.x % CHANNEL_LANES == 0 && slot < SLOT_NO_CONDITIONS) slots[slot] = Span{};
        return;
    }
    Outcome outcome;
    if (n_words > STAGED_WORDS) {
        outcome = unpack_fragment(words, n_words, slot, checks, saturates, digis + bytes.start);
    } else {
        for (uint32_t at = threadIdx.x; at < n_words; at += UNPACK_BLOCK) staged[at] = words[at];
        __syncthreads();
        outcome = unpack_fragment(staged, n_words, slot, checks, saturates, digis + bytes.start);
    }
    if (threadIdx.x % CHANNEL_LANES == 0) {
        outcome.digis.start += bytes.start;
        if (slot < SLOT_NO_CONDITIONS) slots[slot] = outcome.digis;
        channel_verdicts[channel] = outcome.channel_verdict;
    }
    // The verdicts are in host memory, so a clean fragment writes none.
    if (__syncthreads_or(outcome.channel_verdict != SOUND)) {
        outcome.fragment_verdict = SEE_CHANNELS;
        if (threadIdx.x < FED_CHANNELS) {
            verdicts.channels[fed * FED_CHANNELS + threadIdx.x] = channel_verdicts[threadIdx.x];
        }
    }
    if (threadIdx.x == 0 && outcome.fragment_verdict != SOUND) {
        verdicts.fragments[fed] = outcome.fragment_verdict;
    }
}

// Lays the digis of all slots end to end, as columns.
//
// Launch:   one thread per slot, in blocks of GATHER_BLOCK.
// Reads:    slots[n_slots] and their digis; scan_state[1 + blocks], zero at launch.
// Writes:   counts[n_slots]; strip and adc, one element per digi; scan_state.
// CPU twin: cpu::CpuUnpacker.
extern "C" __global__ void __launch_bounds__(GATHER_BLOCK)
    sistrip_gather_digis(const Span* __restrict__ slots, uint32_t n_slots,
                         const uint32_t* __restrict__ digis, uint64_t* scan_state,
                         uint32_t* __restrict__ counts, uint16_t* __restrict__ strip,
                         uint16_t* __restrict__ adc) {
    const uint32_t tile = hep::take_tile(scan_state);
    const uint32_t slot = tile * GATHER_BLOCK + threadIdx.x;
    const Span span = slot < n_slots ? slots[slot] : Span{};
    uint32_t total;
    uint32_t first = hep::block_exclusive_sum(span.len, total);
    first += uint32_t(hep::sum_of_earlier_tiles(scan_state, tile, total));
    if (slot < n_slots) counts[slot] = span.len;
    for (uint32_t i = 0; i < span.len; ++i) {
        const uint32_t digi = digis[span.start + i];
        strip[first + i] = strip_of(digi);
        adc[first + i] = adc_of(digi);
    }
}
