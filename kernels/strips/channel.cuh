// The body of a FED channel: groups of samples on adjacent strips.
//
// CPU twin: format::channel.
#pragma once

#include "detector.cuh"

// Bytes in reading order, which differs from their order inside each 64-bit word.
struct Bytes {
    const uint8_t* memory;
    uint32_t flip;

    __device__ __forceinline__ uint32_t operator[](uint32_t at) const { return memory[at ^ flip]; }

    // Two bytes, the low one first.
    __device__ __forceinline__ uint32_t pair(uint32_t at) const {
        return (*this)[at] | (*this)[at + 1] << 8;
    }
};

// Where a channel's groups lie, and how it stores samples. The default has no groups.
struct Channel {
    uint32_t start = 0;
    uint32_t end = 0;
    uint32_t sample_bits = 8;
    uint32_t shift = 0;  // How many low bits an 8-bit sample has lost.
};

// Sample `index` of the group whose samples begin at `at`, in a channel of more than plain bytes.
// With `saturates`, it becomes its 8-bit code: 254 for 254 to 1022, and 255 for 1023.
__device__ __forceinline__ uint32_t wide_sample(Bytes bytes, Channel channel, uint32_t at,
                                                uint32_t index, bool saturates) {
    uint32_t value;
    if (channel.sample_bits == 8) {
        value = bytes[at + index] << channel.shift;
    } else if (channel.sample_bits == 10) {
        const uint32_t byte = at + 10 * index / 8;
        value = (bytes[byte] << 8 | bytes[byte + 1]) >> (6 - 10 * index % 8) & 0x3ff;
    } else {
        value = bytes.pair(at + 2 * index) & 0x3ff;
    }
    return !saturates ? value : value > 1022 ? 255 : min(value, 254u);
}

struct Decoded {
    uint32_t n_digis;
    bool was_cut;  // Whether a damaged group came before the channel's end.
};

// Writes a channel's digis, up to the first damaged group. LANES threads call it together: each
// reads every group's header, and takes its share of the samples, two at a time.
template <uint32_t LANES, typename Sample>
__device__ __forceinline__ Decoded decode_groups(Bytes bytes, Channel channel, uint32_t* digis,
                                                 Sample sample) {
    uint32_t position = channel.start, next_strip = 0, n_digis = 0;
    while (position + 2 < channel.end) {
        const uint32_t first = bytes[position], count = bytes[position + 1];
        const uint32_t end = position + 2 + (count * channel.sample_bits + 7) / 8;
        if ((count == 0) | (first < next_strip) | (first + count > CHANNEL_STRIPS) |
            (end > channel.end)) {
            return {n_digis, true};
        }
#pragma unroll 1
        for (uint32_t i = threadIdx.x % LANES; i < count; i += 2 * LANES) {
            uint32_t* const out = digis + (n_digis + i);
            const bool has_second = i + LANES < count;
            const uint32_t adc = sample(position + 2, i);
            const uint32_t second_adc = has_second ? sample(position + 2, i + LANES) : 0;
            out[0] = ((first + i) << DIGI_STRIP_SHIFT) + adc;
            if (has_second) out[LANES] = ((first + i + LANES) << DIGI_STRIP_SHIFT) + second_adc;
        }
        n_digis += count;
        next_strip = first + count;
        position = end;
    }
    return {n_digis, false};
}

// `decode_groups`, with a copy of its own for plain bytes, which nearly all data has.
template <uint32_t LANES>
__device__ __forceinline__ Decoded decode(Bytes bytes, Channel channel, bool saturates,
                                          uint32_t* digis) {
    if (channel.sample_bits == 8 && channel.shift == 0) {
        return decode_groups<LANES>(bytes, Channel{channel.start, channel.end}, digis,
                                    [&](uint32_t at, uint32_t i) { return bytes[at + i]; });
    }
    return decode_groups<LANES>(bytes, channel, digis, [&](uint32_t at, uint32_t i) {
        return wide_sample(bytes, channel, at, i, saturates);
    });
}
