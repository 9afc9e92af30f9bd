// The headers of a strip FED's fragment, and the search for its channels.
//
// CPU twin: format::Fragment, which applies the same rules in the same order.
#pragma once

#include "channel.cuh"
#include "common/scan.cuh"
#include "crc.cuh"

// The verdicts on fragments and channels. Each DROP_ is one of Rust's DropReason.
HEP_SHARED constexpr uint8_t SOUND = 0;
HEP_SHARED constexpr uint8_t DROP_TOO_SHORT = 1;
HEP_SHARED constexpr uint8_t DROP_BAD_FORMAT = 2;
HEP_SHARED constexpr uint8_t DROP_BAD_MARKER = 3;
HEP_SHARED constexpr uint8_t DROP_BAD_LENGTH = 4;
HEP_SHARED constexpr uint8_t DROP_WRONG_FED_ID = 5;
HEP_SHARED constexpr uint8_t DROP_LINK_ERROR = 6;
HEP_SHARED constexpr uint8_t DROP_BAD_CRC = 7;
HEP_SHARED constexpr uint8_t DROP_UNSUPPORTED_MODE = 8;
HEP_SHARED constexpr uint8_t DROP_OVERFLOW = 9;
HEP_SHARED constexpr uint8_t DROP_BAD_CHANNEL_CHAIN = 10;
HEP_SHARED constexpr uint8_t DROP_UNIT_ABSENT = 11;
HEP_SHARED constexpr uint8_t DROP_BAD_STATUS = 12;
HEP_SHARED constexpr uint8_t DROP_WRONG_ADDRESS = 13;
HEP_SHARED constexpr uint8_t DROP_CHANNEL_TOO_LONG = 14;
HEP_SHARED constexpr uint8_t DROP_UNKNOWN_PACKET_CODE = 15;
HEP_SHARED constexpr uint8_t DROP_BAD_GROUP = 16;
HEP_SHARED constexpr uint8_t DROP_UNCABLED = 17;
HEP_SHARED constexpr uint8_t DROP_NO_CONDITIONS = 18;

// The optional checks; each is 0 or 1.
HEP_SHARED struct Checks {
    uint32_t crc;
    uint32_t apv_address;
};

class Fragment {
   public:
    // Tests the headers and the trailer. The whole block calls it, and gets the same verdict.
    __device__ __forceinline__ uint8_t open(const uint64_t* words, uint32_t n_words,
                                            Checks checks) {
        if (n_words < 3) return DROP_TOO_SHORT;
        const uint8_t code = words[1] >> 56;
        const bool ends_swapped = code != FORMAT_CODE && code != FORMAT_CODE_SWAPPED;
        if (ends_swapped && uint8_t(words[1] >> 24) != FORMAT_CODE) return DROP_BAD_FORMAT;
        const bool swapped = code != FORMAT_CODE;
        const auto word = [&](uint32_t index, bool swap) {
            return swap ? words[index] << 32 | words[index] >> 32 : words[index];
        };
        const uint64_t header = word(0, ends_swapped), trailer = word(n_words - 1, ends_swapped);
        if (header >> 60 != 0x5 || trailer >> 60 != 0xa) return DROP_BAD_MARKER;
        if ((trailer >> 32 & 0xffffff) != n_words) return DROP_BAD_LENGTH;
        const uint32_t fed_id = header >> 8 & 0xfff;
        if (fed_id < FIRST_FED || fed_id > LAST_FED || trailer >> 14 & 1) return DROP_WRONG_FED_ID;
        if (trailer >> 15 & 1) return DROP_LINK_ERROR;
        if (checks.crc) {
            const uint32_t crc = block_crc(n_words, [&](uint32_t index) {
                if (index == n_words - 1) return trailer & ~uint64_t(0xffff0000u);
                return index == 0 ? header : word(index, swapped);
            });
            if (trailer >> 2 & 1 || crc != uint16_t(trailer >> 16)) return DROP_BAD_CRC;
        }

        const uint64_t tracker = word(1, ends_swapped);
        const uint8_t missing = tracker >> 8, overflowed = tracker >> 16, enabled = tracker >> 24;
        const uint8_t right_address = tracker >> 32, emulator_address = tracker >> 40;
        const uint32_t header_type = tracker >> 52 & 0xf;
        mode_ = tracker >> 48 & 0xf;
        if (header_type == NO_HEADER) return DROP_UNSUPPORTED_MODE;
        full_debug_ = header_type == FULL_DEBUG_HEADER;
        if (!full_debug_ && header_type != APV_ERROR_HEADER) return DROP_BAD_FORMAT;
        if (mode_is(UNSUPPORTED_MODES)) return DROP_UNSUPPORTED_MODE;
        const auto* bytes = reinterpret_cast<const uint8_t*>(words);
        front_end_ = Bytes{bytes + FRONT_END_START, swapped ? 4u : 0u};
        payload_ = Bytes{bytes, swapped ? 3u : 7u};
        end_ = 8 * (n_words - 1);
        if (end_ < payload_start()) return DROP_TOO_SHORT;
        if (overflowed != 0) return DROP_OVERFLOW;
        announced_units_ = full_debug_ ? enabled : enabled & ~missing;
        addressed_units_ = checks.apv_address && emulator_address != 0 ? right_address : 0xff;
        return SOUND;
    }

    // Fills in the bytes of the live units' channels, and returns whether their lengths fit the
    // fragment. One whole warp calls it.
    //
    // A lane follows each unit from where the front-end header implies that it starts. That is only
    // a guess: until every unit ends where the next began, the search is repeated with the measured
    // lengths, which settles at least one more unit each time.
    __device__ __forceinline__ bool locate(Span* channels) const {
        const uint32_t unit = hep::lane();
        const bool is_mine = unit < FED_UNITS && is_live(unit);
        uint32_t guess = is_mine && full_debug_ ? whole_words(declared_len(unit)) : 0;
        while (true) {
            const uint32_t start = payload_start() + hep::warp_inclusive_sum(guess) - guess;
            uint32_t position = start;
            const bool is_broken = is_mine && !follow(position, channels + unit * UNIT_CHANNELS);
            const uint32_t measured = whole_words(position - start);
            const uint32_t wrong = __ballot_sync(hep::FULL_WARP, is_broken || measured != guess);
            if (wrong == 0) return true;
            if (__shfl_sync(hep::FULL_WARP, is_broken, __ffs(wrong) - 1)) return false;
            guess = measured;
        }
    }

    // Tests a channel that `locate` found. Only a sound one with groups fills in `channel`.
    __device__ __forceinline__ uint8_t open_channel(uint32_t index, const Span* channels,
                                                    Channel& channel) const {
        const uint32_t unit = index / UNIT_CHANNELS;
        if (!is_live(unit)) return DROP_UNIT_ABSENT;
        if (!has_good_status(unit, index % UNIT_CHANNELS)) return DROP_BAD_STATUS;
        if (!(addressed_units_ >> unit & 1)) return DROP_WRONG_ADDRESS;
        const Span span = channels[index];
        if (span.len >= 4096) return DROP_CHANNEL_TOO_LONG;
        if (span.len <= channel_header_len() + 2) return SOUND;
        const uint32_t code = mode_is(CODED_MODES) ? payload_[span.start + 2] : 0;
        if (code != 0 && code != 0xea && code != 0xaa && code != 0xca && code != 0x8a) {
            return DROP_UNKNOWN_PACKET_CODE;
        }
        channel.start = span.start + channel_header_len();
        channel.end = span.start + span.len;
        channel.shift = code == 0xaa || mode_is(TIMES_2_MODES)   ? 1
                        : code == 0xca || mode_is(TIMES_4_MODES) ? 2
                                                                 : 0;
        channel.sample_bits = code == 0x8a || mode_is(TEN_BIT_MODES) ? 10
                              : mode_is(PREMIXING_MODE)              ? 16
                                                                     : 8;
        return SOUND;
    }

    __device__ __forceinline__ Bytes payload() const { return payload_; }

   private:
    static constexpr uint8_t FORMAT_CODE = 0xed, FORMAT_CODE_SWAPPED = 0xc5;
    static constexpr uint32_t FULL_DEBUG_HEADER = 1, APV_ERROR_HEADER = 2, NO_HEADER = 4;
    static constexpr uint32_t FRONT_END_START = 16;
    // Sets of readout modes, as a bit per mode.
    static constexpr uint32_t UNSUPPORTED_MODES = 1 << 0 | 1 << 1 | 1 << 2 | 1 << 6 | 1 << 0xe;
    static constexpr uint32_t CODED_MODES = 1 << 0xa | 1 << 0xb;
    static constexpr uint32_t TIMES_2_MODES = 1 << 5 | 1 << 7;
    static constexpr uint32_t TIMES_4_MODES = 1 << 9 | 1 << 0xd;
    static constexpr uint32_t TEN_BIT_MODES = 1 << 3 | 1 << 4;
    static constexpr uint32_t PREMIXING_MODE = 1 << 0xf;

    static __device__ __forceinline__ uint32_t whole_words(uint32_t n_bytes) {
        return (n_bytes + 7) & ~7u;
    }

    __device__ __forceinline__ bool mode_is(uint32_t modes) const { return modes >> mode_ & 1; }

    __device__ __forceinline__ uint32_t payload_start() const {
        return FRONT_END_START + FED_UNITS * (full_debug_ ? 16 : 3);
    }

    __device__ __forceinline__ uint32_t channel_header_len() const {
        return mode_is(CODED_MODES | PREMIXING_MODE) ? 7 : 2;
    }

    // Only a full debug header has it.
    __device__ __forceinline__ uint32_t declared_len(uint32_t unit) const {
        return front_end_.pair(16 * unit + 14);
    }

    __device__ __forceinline__ bool is_live(uint32_t unit) const {
        return announced_units_ >> unit & 1 && (!full_debug_ || declared_len(unit) != 0);
    }

    __device__ __forceinline__ bool has_good_status(uint32_t unit, uint32_t k) const {
        const uint32_t bit = (full_debug_ ? 6 : 2) * (UNIT_CHANNELS - 1 - k);
        if (!full_debug_) return (front_end_[3 * unit + bit / 8] >> bit % 8 & 3) == 3;
        return (front_end_.pair(16 * unit + bit / 8) >> bit % 8 & 0x3f) == 0x3f;
    }

    // Steps over one unit's channels.
    __device__ __forceinline__ bool follow(uint32_t& position, Span* channels) const {
        for (uint32_t k = 0; k < UNIT_CHANNELS; ++k) {
            if (position + 2 > end_) return false;
            const uint32_t len = payload_.pair(position);
            if (len < channel_header_len() || position + len > end_) return false;
            channels[k] = Span{position, len};
            position += len;
        }
        return true;
    }

    Bytes front_end_;
    Bytes payload_;  // Counted from the fragment's first byte.
    uint32_t end_;   // Where the trailer begins.
    uint32_t mode_;
    uint32_t announced_units_;
    uint32_t addressed_units_;
    bool full_debug_;
};
