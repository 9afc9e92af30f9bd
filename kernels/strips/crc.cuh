// The CRC-16 of a fragment: polynomial 0x8005, start 0xffff, most significant bit first.
//
// CPU twin: format::daq, which uses a table.
#pragma once

#include "common/base.cuh"

__device__ __forceinline__ uint32_t times_x(uint32_t remainder) {
    return remainder << 1 ^ (remainder & 0x8000 ? 0x18005 : 0);
}

__device__ __forceinline__ uint32_t crc_product(uint32_t a, uint32_t b) {
    uint32_t product = 0;
#pragma unroll 1
    for (int bit = 15; bit >= 0; --bit) product = times_x(product) ^ (b >> bit & 1 ? a : 0);
    return product;
}

__device__ __forceinline__ uint32_t crc_append(uint32_t crc, uint64_t word) {
#pragma unroll 1
    for (int shift = 48; shift >= 0; shift -= 16) {
        crc ^= uint16_t(word >> shift);
        for (int bit = 0; bit < 16; ++bit) crc = times_x(crc);
    }
    return crc;
}

// The CRC of `word(0)` to `word(n_words - 1)`. The whole block calls it, at most once.
//
// A CRC is linear: each thread takes a stretch, and multiplies its remainder by the power of x that
// carries it to the end.
template <typename Word>
__device__ __forceinline__ uint32_t block_crc(uint32_t n_words, Word word) {
    __shared__ uint32_t total;
    if (threadIdx.x == 0) total = 0;
    __syncthreads();
    const uint32_t share = (n_words + blockDim.x - 1) / blockDim.x;
    const uint32_t end = min(n_words, (threadIdx.x + 1) * share);
    uint32_t crc = threadIdx.x == 0 ? 0xffff : 0;
    for (uint32_t at = threadIdx.x * share; at < end; ++at) crc = crc_append(crc, word(at));
    uint32_t power = crc_append(1, 0);
    for (uint32_t n_after = n_words - end; n_after != 0; n_after /= 2) {
        if (n_after % 2) crc = crc_product(crc, power);
        power = crc_product(power, power);
    }
    atomicXor(&total, crc);
    __syncthreads();
    return total;
}
