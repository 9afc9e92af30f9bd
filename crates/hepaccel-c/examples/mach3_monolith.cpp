// Drives the spline engine as MaCh3 drives its GPU monolith: the flat arrays go in once, and then
// each step takes dial values and segments, and gives every event's weight.
//
// Usage: mach3_monolith [DEVICE]

#include <hepaccel.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <memory>
#include <stdexcept>
#include <vector>

namespace {

void check(hepaccel_status status) {
    if (status != HEPACCEL_STATUS_OK) throw std::runtime_error(hepaccel_last_error());
}

constexpr int n_events = 10000, n_knots = 5;
constexpr int n_cubic_dials = 3, n_dials = 4;  // The last dial is linear.

// The model: a response is 1 + s v + s v^2 / 4 + s v^3 / 8 at the value v, or 1 + s v if linear.
bool responds(int event, int dial) { return (event + dial) % 3 != 0; }
double strength(int event, int dial) { return 0.01 * ((7 * event + 3 * dial) % 11 - 5); }
double response(int event, int dial, double v) {
    const double shape = dial < n_cubic_dials ? v + v * v / 4 + v * v * v / 8 : v;
    return responds(event, dial) ? 1 + strength(event, dial) * shape : 1;
}

struct Arrays {
    std::vector<float> coeff_x, coeff_many, coeff_TF1_many;
    std::vector<uint32_t> nKnots_arr, nParamPerEvent, nParamPerEvent_tf1;
    std::vector<int16_t> paramNo_arr, paramNo_TF1_arr;

    Arrays() {
        for (int at = 0; at < n_dials * n_knots; ++at) {
            coeff_x.push_back(at / n_knots < n_cubic_dials ? at % n_knots - 2 : -999);
        }
        for (int event = 0; event < n_events; ++event) {
            const uint32_t first = paramNo_arr.size(), first_linear = paramNo_TF1_arr.size();
            for (int16_t dial = 0; dial < n_dials; ++dial) {
                if (responds(event, dial)) add(event, dial);
            }
            nParamPerEvent.push_back(paramNo_arr.size() - first);
            nParamPerEvent.push_back(first);
            nParamPerEvent_tf1.push_back(paramNo_TF1_arr.size() - first_linear);
            nParamPerEvent_tf1.push_back(first_linear);
        }
    }

    void add(int event, int16_t dial) {
        const float s = strength(event, dial);
        if (dial >= n_cubic_dials) {
            paramNo_TF1_arr.push_back(dial);
            coeff_TF1_many.insert(coeff_TF1_many.end(), {s, 1});
            return;
        }
        paramNo_arr.push_back(dial);
        nKnots_arr.push_back(coeff_many.size() / 4);
        for (float x = -2; x <= 2; ++x) {
            const float y = response(event, dial, x);
            coeff_many.insert(coeff_many.end(),
                              {y, s * (1 + x / 2 + 3 * x * x / 8), s * (2 + 3 * x) / 8, s / 8});
        }
    }
};

template <class T>
hepaccel_column column(const char* name, hepaccel_type type, const std::vector<T>& values) {
    return {name, type, values.data(), values.size()};
}

hepaccel_splines* upload(const Arrays& arrays, const char* device) {
    const hepaccel_column columns[] = {
        column("coeff_x", HEPACCEL_F32, arrays.coeff_x),
        column("coeff_many", HEPACCEL_F32, arrays.coeff_many),
        column("nKnots_arr", HEPACCEL_U32, arrays.nKnots_arr),
        column("paramNo_arr", HEPACCEL_I16, arrays.paramNo_arr),
        column("nParamPerEvent", HEPACCEL_U32, arrays.nParamPerEvent),
        column("coeff_TF1_many", HEPACCEL_F32, arrays.coeff_TF1_many),
        column("paramNo_TF1_arr", HEPACCEL_I16, arrays.paramNo_TF1_arr),
        column("nParamPerEvent_tf1", HEPACCEL_U32, arrays.nParamPerEvent_tf1),
    };
    hepaccel_splines* splines;
    check(hepaccel_splines_new(n_dials, columns, std::size(columns), nullptr, device, &splines));
    return splines;
}

}  // namespace

int main(int argc, char** argv) try {
    hepaccel_splines* splines = upload(Arrays(), argc > 1 ? argv[1] : "auto");
    const std::shared_ptr<hepaccel_splines> owner(splines, hepaccel_splines_free);
    std::printf("%zu events take %zu bytes of device memory\n", hepaccel_splines_n_weights(splines),
                hepaccel_splines_device_bytes(splines));

    int n_wrong = 0;
    for (int step = 0; step < 100; ++step) {
        float values[n_dials];
        int16_t segments[n_dials];
        for (int dial = 0; dial < n_dials; ++dial) {
            values[dial] = 2.2 * std::sin(step + 1.7 * dial);
            segments[dial] = std::clamp<int>(std::floor(values[dial] + 2), 0, n_knots - 2);
        }
        // The segments are optional.
        check(hepaccel_splines_start(splines, values, step % 2 ? segments : nullptr, n_dials));
        // A fitter computes its oscillation weights here, while the GPU works.
        const float* weights;
        check(hepaccel_splines_weights(splines, &weights));

        for (int event = 0; event < n_events; ++event) {
            double exact = 1;
            for (int dial = 0; dial < n_dials; ++dial) exact *= response(event, dial, values[dial]);
            n_wrong += !(std::abs(weights[event] - exact) < 2e-6);
        }
    }
    std::printf("%d weights of 100 steps differ from the formula\n", n_wrong);
    return n_wrong != 0;
} catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
}
