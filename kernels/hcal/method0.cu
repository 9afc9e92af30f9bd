// Method 0: the energy and time of a digi, from the samples of a fixed window.
#include "joined.cuh"

HEP_SHARED constexpr uint32_t BLOCK = 128;
HEP_SHARED constexpr uint32_t SATURATION_SAMPLES = 3;
HEP_SHARED constexpr float SAMPLE_NS = 25.0f;

// The settings, as kernels take them.
HEP_SHARED struct Windows {
    int32_t energy_shift;
    int32_t saturation_shift;
    // 0 for each channel's own.
    uint32_t samples_to_add;
    // The flags of ChannelSetup that apply.
    uint32_t flag_mask;
    // The bits of a quality word that mask its channel.
    uint32_t quality_mask;
};

// Which digis a thread takes: `repeats` of them, `period` apart.
HEP_SHARED struct Schedule {
    uint32_t n_digis;
    uint32_t period;
    uint32_t repeats;
};

// An element per digi.
HEP_SOA struct HitsView {
    float* energy;
    float* time;
    uint8_t* status;
};

namespace hcal {

// A byte per sample, and zeros after the last.
template <int SAMPLES>
struct Frame {
    uint32_t words[3];

    __device__ __forceinline__ void load(const uint8_t* column, uint32_t digi) {
        if constexpr (SAMPLES == 8) {
            const uint2 all = reinterpret_cast<const uint2*>(column)[digi];
            words[0] = all.x, words[1] = all.y, words[2] = 0;
        } else {
            const uint16_t* pairs = reinterpret_cast<const uint16_t*>(column) + 5 * digi;
            words[0] = pairs[0] | uint32_t(pairs[1]) << 16;
            words[1] = pairs[2] | uint32_t(pairs[3]) << 16;
            words[2] = pairs[4];
        }
    }

    // The four bytes from sample t on.
    __device__ __forceinline__ uint32_t from(uint32_t t) const {
        const uint32_t low = t < 4 ? words[0] : t < 8 ? words[1] : words[2];
        const uint32_t high = t < 4 ? words[1] : t < 8 ? words[2] : 0;
        return __funnelshift_r(low, high, 8 * t);
    }

    __device__ __forceinline__ bool has_any(uint32_t bits) const {
        return (words[0] | words[1] | words[2]) & bits * 0x01010101u;
    }

    // Whether each byte is one more than the last, modulo 4.
    __device__ __forceinline__ bool rotates() const {
        const uint32_t turn = ((words[0] & 3) * 0x01010101u + 0x03020100u) & 0x03030303u;
        return words[0] == turn && words[1] == turn &&
               (SAMPLES == 8 || words[2] == (turn & 0xffff));
    }
};

template <int SAMPLES>
struct Digi {
    uint32_t raw_id;
    uint32_t soi;
    Frame<SAMPLES> codes;
    Frame<SAMPLES> caps;

    __device__ __forceinline__ void load(const DigisView& digis, uint32_t i) {
        raw_id = digis.raw_id[i];
        soi = digis.soi[i];
        codes.load(digis.adc, i);
        caps.load(digis.capid, i);
    }
};

// Each thread's channel, by capacitor. Shared memory serves as registers that can be indexed.
struct BlockCache {
    // Offset and slope of range 0, the plain pedestal, and the pedestal to subtract.
    float4 lines[4][BLOCK];
    float gains[4][BLOCK];
    float bin_centres[QIE8_CODES + QIE11_CODES];
};

struct Sample {
    float charge;
    float pedestal;
    float subtracted;
    float gain;
};

// The channel that a thread is working on.
struct Channel {
    ChannelSetup setup;
    BlockCache& cache;
    const ConditionsView& conditions;
    const float4* joined;

    // CPU twin: ChannelSetup::under.
    __device__ __forceinline__ void load(uint32_t raw_id, const Windows& windows) {
        const Place place = locate(raw_id);
        if (!place.is_inside) {
            setup = unknown_channel();
            return;
        }
        float4 planes[JOINED_PLANES];
#pragma unroll
        for (uint32_t plane = 0; plane < JOINED_PLANES; ++plane)
            planes[plane] = __ldg(joined + plane * GRID_CELLS + by_depth(place));
        memcpy(&setup, planes + SETUP_PLANE, sizeof setup);
        setup.flags &= windows.flag_mask;
        if (windows.samples_to_add != 0) setup.samples_to_add = windows.samples_to_add;
        const float4 gain = planes[GAIN_PLANE];
        keep(0, planes[LINE_PLANE], gain.x);
        keep(1, planes[LINE_PLANE + 1], gain.y);
        keep(2, planes[LINE_PLANE + 2], gain.z);
        keep(3, planes[LINE_PLANE + 3], gain.w);

        if (setup.quality & windows.quality_mask) setup.status = STATUS_MASKED;
        if (setup.status != STATUS_OK) return;
        if (setup.flags & LACKS_CHANNEL_QUALITY) setup.status = STATUS_MISSING_CHANNEL_QUALITY;
        if (setup.flags & LACKS_RECO_PARAMS) setup.status = STATUS_MISSING_RECO_PARAMS;
        if (setup.flags & LACKS_EFFECTIVE_PEDESTAL)
            setup.status = STATUS_MISSING_EFFECTIVE_PEDESTAL;
    }

    __device__ __forceinline__ void keep(uint32_t cap, float4 line, float gain) {
        if (!(setup.flags & WANTS_EFFECTIVE_PEDESTAL)) line.w = line.z;
        cache.lines[cap][threadIdx.x] = line;
        cache.gains[cap][threadIdx.x] = gain;
    }

    // Sample k of the four whose codes and capacitors are given.
    __device__ __forceinline__ Sample sample(uint32_t codes, uint32_t caps, uint32_t k) const {
        const uint32_t code = codes >> 8 * k & 255, cap = caps >> 8 * k & 3;
        const float4 kept = cache.lines[cap][threadIdx.x];
        const uint32_t range = range_of(setup.flags, code);
        const float2 line = range == 0 ? make_float2(kept.x, kept.y)
                                       : qie_line(conditions.qie_data, setup.slot, cap, range);
        const float charge =
            (cache.bin_centres[first_centre(setup.flags) + code] - line.x) / line.y;
        return {charge, kept.z, kept.w, cache.gains[cap][threadIdx.x]};
    }

    __device__ __forceinline__ float saturation_factor(float signal) const {
        const float pixels = signal / setup.fc_per_photoelectron;
        const float* c = setup.saturation;
        return c[0] + c[1] * pixels + c[2] * pixels * pixels;
    }

    __device__ __forceinline__ float energy(const Sample& sample, float factor) const {
        const float corrected = (sample.charge - sample.pedestal) * factor + sample.pedestal;
        const float charge = setup.flags & SATURATES ? corrected : sample.charge;
        return sample.gain * ((charge - sample.subtracted) * setup.resp_corr);
    }
};

// The window's sum, its first largest sample, and the sample after that one.
struct Pulse {
    float sum;
    float peak;
    float after_peak;
    int32_t peak_at;

    // Samples come in order, up to one past the window if the frame has it.
    __device__ __forceinline__ void add(int32_t t, float energy, bool is_in_window) {
        if (t == peak_at + 1) after_peak = energy;
        if (!is_in_window) return;
        sum += energy;
        if (energy > peak) peak = energy, after_peak = 0.0f, peak_at = t;
    }

    __device__ __forceinline__ float time(int32_t soi) const {
        const bool has_tail = peak > 0.0f && after_peak > 0.0f;
        return SAMPLE_NS *
               (float(peak_at - soi) + (has_tail ? after_peak / (peak + after_peak) : 0.0f));
    }
};

struct Hit {
    float energy;
    float time;
    uint32_t status;
};

__device__ __forceinline__ Hit failed(uint32_t status) {
    return {not_a_number(), not_a_number(), status};
}

template <int SAMPLES>
__device__ __forceinline__ Hit reconstruct(const Digi<SAMPLES>& digi, const Channel& channel,
                                           const Windows& windows) {
    const int32_t soi = digi.soi;
    const int32_t start = max(soi + windows.energy_shift, 0);
    const int32_t end = min(start + int32_t(channel.setup.samples_to_add), SAMPLES);
    if (channel.setup.status != STATUS_OK) return failed(channel.setup.status);
    if (soi >= SAMPLES) return failed(STATUS_NO_SAMPLE_OF_INTEREST);
    if (digi.caps.has_any(0xfc)) return failed(STATUS_BAD_CAP_ID);
    if (channel.setup.flags & IS_QIE8 && digi.codes.has_any(0x80))
        return failed(STATUS_BAD_ADC_CODE);
    if (start >= end) return failed(STATUS_EMPTY_WINDOW);

    Sample samples[SATURATION_SAMPLES];
    const auto convert_from = [&](int32_t t) {
        const uint32_t codes = digi.codes.from(t), caps = digi.caps.from(t);
#pragma unroll
        for (uint32_t k = 0; k < SATURATION_SAMPLES; ++k)
            samples[k] = channel.sample(codes, caps, k);
    };
    const int32_t saturation_start = min(max(soi + windows.saturation_shift, 0), SAMPLES);
    convert_from(saturation_start);
    float signal = 0.0f;
#pragma unroll
    for (int32_t k = 0; k < int32_t(SATURATION_SAMPLES); ++k) {
        if (saturation_start + k < SAMPLES) signal += samples[k].charge - samples[k].pedestal;
    }
    const float factor = channel.saturation_factor(signal);

    // With the usual settings the same three samples are the window and the one after it.
    if (start != saturation_start) convert_from(start);
    const int32_t last = min(end, SAMPLES - 1);
    const float first_energy = channel.energy(samples[0], factor);
    Pulse pulse = {0.0f + first_energy, first_energy, 0.0f, start};
#pragma unroll
    for (int32_t k = 1; k < int32_t(SATURATION_SAMPLES); ++k) {
        const int32_t t = start + k;
        if (t <= last) pulse.add(t, channel.energy(samples[k], factor), t < end);
    }
#pragma unroll 1
    for (int32_t t = start + SATURATION_SAMPLES; t <= last; ++t) {
        const Sample sample = channel.sample(digi.codes.from(t), digi.caps.from(t), 0);
        pulse.add(t, channel.energy(sample, factor), t < end);
    }

    const float time = pulse.time(soi);
    if (!isfinite(pulse.sum) || !isfinite(time)) return failed(STATUS_NOT_FINITE);
    return {pulse.sum, time, digi.caps.rotates() ? STATUS_OK : STATUS_BROKEN_CAP_ROTATION};
}

// A channel's constants are four times the size of its digi and hit. When events list the same
// channels, `period` is their length: a thread then meets one channel only, and fetches it once.
template <int SAMPLES>
__device__ __forceinline__ void method0(const DigisView& digis, const ConditionsView& conditions,
                                        const float4* joined, const Windows& windows,
                                        const Schedule& schedule, const HitsView& hits) {
    __shared__ BlockCache cache;
    for (uint32_t code = threadIdx.x; code < QIE8_CODES + QIE11_CODES; code += BLOCK) {
        cache.bin_centres[code] = conditions.bin_centres[code];
    }
    __syncthreads();

    const uint32_t span = schedule.repeats * schedule.period;
    const uint32_t end = min((blockIdx.y + 1) * span, schedule.n_digis);
    uint32_t i = blockIdx.y * span + hep::global_thread();
    if (hep::global_thread() >= schedule.period || i >= end) return;

    Channel channel = {{}, cache, conditions, joined};
    Digi<SAMPLES> next;
    next.load(digis, i);
    uint32_t loaded_id = ~next.raw_id;
    for (; i < end; i += schedule.period) {
        const Digi<SAMPLES> digi = next;
        if (i + schedule.period < end) next.load(digis, i + schedule.period);
        if (digi.raw_id != loaded_id) channel.load(digi.raw_id, windows);
        loaded_id = digi.raw_id;
        const Hit hit = reconstruct(digi, channel, windows);
        hits.energy[i] = hit.energy;
        hits.time[i] = hit.time;
        hits.status[i] = hit.status;
    }
}

}  // namespace hcal

// Reconstructs digis of 8 samples.
//
// Launch:   BLOCK threads; x covers schedule.period, y covers n_digis / (period * repeats).
// Reads:    digis[n_digis], and the conditions of their channels, mostly as hcal_join wrote them.
// Writes:   hits[n_digis], every element: GeV, ns and a status.
// Assumes:  n_digis and period * repeats are at most 2^29; adc and capid are aligned to 8 bytes.
// CPU twin: cpu::method0, bit for bit.
extern "C" __global__ void __launch_bounds__(BLOCK)
    hcal_method0_short(DigisView digis, ConditionsView conditions, const float4* joined,
                       Windows windows, Schedule schedule, HitsView hits) {
    hcal::method0<8>(digis, conditions, joined, windows, schedule, hits);
}

// The same for digis of 10 samples.
extern "C" __global__ void __launch_bounds__(BLOCK)
    hcal_method0_long(DigisView digis, ConditionsView conditions, const float4* joined,
                      Windows windows, Schedule schedule, HitsView hits) {
    hcal::method0<10>(digis, conditions, joined, windows, schedule, hits);
}
