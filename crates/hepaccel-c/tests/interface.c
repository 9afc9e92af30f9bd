// The interface as a C program sees it. Usage: interface DEVICE, in a scratch folder.

#include <hepaccel.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))
#define COLUMN(name, type) {#name, HEPACCEL_##type, name, COUNT(name)}
#define EXPECT(claim) expect(claim, #claim, __LINE__)
#define SUCCEEDS(call) EXPECT((call) == HEPACCEL_STATUS_OK)
#define REFUSES(call, words) \
    EXPECT((call) == HEPACCEL_STATUS_INVALID && strstr(hepaccel_last_error(), words))

static const char* device;

static void expect(int holds, const char* claim, int line) {
    if (holds) return;
    fprintf(stderr, "line %d: not so: %s\nlast error: %s\n", line, claim, hepaccel_last_error());
    exit(1);
}

static const void* column(hepaccel_results* results, const char* name, hepaccel_type type,
                          size_t expected_len) {
    const void* data;
    size_t len;
    SUCCEEDS(hepaccel_results_column(results, name, type, &data, &len));
    EXPECT(len == expected_len);
    return data;
}

static int warns(hepaccel_results* results, const char* words) {
    const char* warning;
    for (size_t at = 0; (warning = hepaccel_results_warning(results, at)); ++at) {
        if (strstr(warning, words)) return 1;
    }
    return 0;
}

static void write_file(const char* name, const char* text) {
    FILE* file = fopen(name, "w");
    EXPECT(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

// With offset 0 and slope 1, a low QIE8 code c is c - 0.5 fC. So 8.5 + 4.5 fC make 6.5 GeV.
static void hcal_gives_an_energy_and_names_what_it_lacks(void) {
    write_file(
        "manifest.yaml",
        "era: run1\nconditions:\n- {kind: qie-data, file: qie.txt}\n"
        "- {kind: pedestals, file: pedestals.txt, unit: fC}\n- {kind: gains, file: gains.txt}\n");
    write_file("qie.txt",
               "1 1 1 HB 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 0 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1 1\n");
    write_file("pedestals.txt", "1 1 1 HB 1 1 1 1\n");
    write_file("gains.txt", "1 1 1 HB 0.5 0.5 0.5 0.5\n");
    const uint32_t raw_id[] = {0x43180401, 0x43180402};
    const uint8_t soi[] = {3, 3}, adc[16] = {1, 1, 1, 10, 6, 1, 1, 1};
    const uint8_t capid[] = {0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3};
    const hepaccel_column digis[] = {COLUMN(raw_id, U32), COLUMN(soi, U8), COLUMN(adc, U8),
                                     COLUMN(capid, U8)};
    hepaccel_hcal* hcal;
    hepaccel_results* hits;
    REFUSES(hepaccel_hcal_new("absent.yaml", NULL, device, &hcal), "absent.yaml");
    SUCCEEDS(hepaccel_hcal_new("manifest.yaml", NULL, device, &hcal));
    REFUSES(hepaccel_hcal_run(hcal, 1, 10, digis, 4, &hits), "adc");
    SUCCEEDS(hepaccel_hcal_run(hcal, 1, 8, digis, 4, &hits));
    hepaccel_hcal_free(hcal);
    const float* energy = column(hits, "energy", HEPACCEL_F32, 2);
    const uint8_t* status = column(hits, "status", HEPACCEL_U8, 2);
    EXPECT(energy[0] == 6.5f && status[0] == 0 && isnan(energy[1]));
    EXPECT(warns(hits, hepaccel_hcal_status_name(status[1])) && !hepaccel_hcal_status_name(255));
    hepaccel_results_free(hits);
}

static hepaccel_tracker* one_module(void) {
    static uint32_t det_id[512];
    static uint16_t strip[512];
    static float noise[512], gain[512];
    static uint8_t bad[512];
    for (uint16_t at = 0; at < 512; ++at)
        det_id[at] = 7, strip[at] = at, noise[at] = 2, gain[at] = 1;
    const hepaccel_column strips[] = {COLUMN(det_id, U32), COLUMN(strip, U16), COLUMN(noise, F32),
                                      COLUMN(gain, F32), COLUMN(bad, U8)};
    const uint8_t apv_pair[] = {0}, fed_ch[] = {0};
    const uint16_t fed_id[] = {50};
    const hepaccel_column cabling[] = {{"det_id", HEPACCEL_U32, det_id, 1},
                                       COLUMN(apv_pair, U8),
                                       COLUMN(fed_id, U16),
                                       COLUMN(fed_ch, U8)};
    hepaccel_tracker* tracker;
    SUCCEEDS(hepaccel_tracker_new(strips, 5, cabling, 4, &tracker));
    return tracker;
}

static void strips_give_a_cluster_and_tell_of_damage(void) {
    hepaccel_tracker* tracker = one_module();
    hepaccel_strips* strips;
    SUCCEEDS(hepaccel_strips_new(tracker, "{\"max_size\": 16}", device, &strips));
    hepaccel_tracker_free(tracker);
    const uint32_t det_id[] = {7, 7, 8};
    const uint16_t strip[] = {10, 11, 0}, adc[] = {30, 10, 99};
    const hepaccel_column digis[] = {COLUMN(det_id, U32), COLUMN(strip, U16), COLUMN(adc, U16)};
    hepaccel_results* clusters;
    SUCCEEDS(hepaccel_strips_run_digis(strips, digis, 3, &clusters));
    EXPECT(*(const float*)column(clusters, "barycenter", HEPACCEL_F32, 1) == 10.75f);
    EXPECT(!memcmp(column(clusters, "adcs", HEPACCEL_U8, 2), "\36\12", 2));
    EXPECT(warns(clusters, "1 digis were left out"));
    hepaccel_results_free(clusters);

    const uint8_t junk[64] = {0};
    const hepaccel_fragment fragment = {50, junk, sizeof junk};
    SUCCEEDS(hepaccel_strips_run_raw(strips, &fragment, 1, &clusters));
    column(clusters, "det_id", HEPACCEL_U32, 0);
    EXPECT(warns(clusters, "50"));
    hepaccel_results_free(clusters);
    hepaccel_strips_free(strips);
}

static const float x[] = {0, 1, 9}, y[] = {0, 0, 0}, energy[] = {10, 4, 1};
static const int32_t layer[] = {3, 3, 3};

static void hgcal_finds_and_measures_clusters(void) {
    const int32_t cluster[] = {4, 5, 5};
    const hepaccel_column hits[] = {COLUMN(x, F32), COLUMN(y, F32), COLUMN(layer, I32),
                                    COLUMN(energy, F32), COLUMN(cluster, I32)};
    hepaccel_hgcal* hgcal;
    hepaccel_results* found;
    SUCCEEDS(hepaccel_hgcal_new("{\"kappa\": 8}", device, &hgcal));
    SUCCEEDS(hepaccel_hgcal_run(hgcal, hits, 4, &found));
    const int32_t* labels = column(found, "hit_cluster", HEPACCEL_I32, 3);
    EXPECT(labels[0] == 0 && labels[1] == 0 && labels[2] == -1);
    EXPECT(*(const float*)column(found, "energy", HEPACCEL_F32, 1) == 14);
    EXPECT(!strcmp(hepaccel_results_column_at(found, 0)->name, "cluster") &&
           !hepaccel_results_column_at(found, 99));
    const void* data;
    size_t len;
    REFUSES(hepaccel_results_column(found, "Energy", HEPACCEL_F32, &data, &len),
            "only cluster, layer");
    REFUSES(hepaccel_results_column(found, "energy", HEPACCEL_U8, &data, &len), "is HEPACCEL_F32");
    hepaccel_results_free(found);
    SUCCEEDS(hepaccel_hgcal_run(hgcal, hits, 5, &found));
    EXPECT(((const float*)column(found, "energy", HEPACCEL_F32, 2))[1] == 5);
    hepaccel_results_free(found);
    hepaccel_hgcal_free(hgcal);
}

static void bad_arguments_get_a_status_and_a_message(void) {
    hepaccel_hgcal* hgcal;
    REFUSES(hepaccel_hgcal_new("{\"kapa\": 8}", device, &hgcal), "kapa");
    REFUSES(hepaccel_hgcal_new("{\"density_radius\": -1}", device, &hgcal), "density_radius");
    REFUSES(hepaccel_hgcal_new(NULL, "abacus", &hgcal), "abacus");
    EXPECT(hepaccel_hgcal_new(NULL, "cuda:63", &hgcal) == HEPACCEL_STATUS_GPU && !hgcal);
    REFUSES(hepaccel_hgcal_new(NULL, device, NULL), "NULL");
    SUCCEEDS(hepaccel_hgcal_new(NULL, device, &hgcal));

    const float nans[] = {0, NAN, 0};
    const struct {
        hepaccel_column last;
        const char* words;
    } cases[] = {
        {{"z", HEPACCEL_F32, NULL, 3}, "z is NULL"},
        {{"z", HEPACCEL_F32, (const char*)x + 1, 2}, "not aligned"},
        {{"z", HEPACCEL_F32, x, (size_t)-1}, "longer than memory"},
        {{"z", HEPACCEL_F32, x, 2}, "z"},
        {{"z", HEPACCEL_F32, nans, 3}, "NaN"},
        {{"z", 99, x, 3}, "of no known type"},
        {{"zed", HEPACCEL_F32, x, 3}, "zed is not one"},
        {{"x", HEPACCEL_F32, x, 3}, "given twice"},
        {{NULL, HEPACCEL_F32, x, 3}, "name is NULL"},
    };
    hepaccel_column hits[5] = {COLUMN(x, F32), COLUMN(y, F32), COLUMN(layer, I32),
                               COLUMN(energy, F32)};
    hepaccel_results* found;
    for (size_t at = 0; at < COUNT(cases); ++at) {
        hits[4] = cases[at].last;
        REFUSES(hepaccel_hgcal_run(hgcal, hits, 5, &found), cases[at].words);
        EXPECT(!found);
    }
    REFUSES(hepaccel_hgcal_run(hgcal, hits, 3, &found), "energy is missing");
    REFUSES(hepaccel_hgcal_run(NULL, hits, 4, &found), "hgcal is NULL");
    SUCCEEDS(hepaccel_hgcal_run(hgcal, hits, 4, &found));
    hepaccel_results_free(found);
    hepaccel_results_free(NULL);
    hepaccel_hgcal_free(hgcal);

    hepaccel_factory* factory;
    hepaccel_splines* splines;
    REFUSES(hepaccel_factory_new(0x10100000, device, &factory), "only 0x10200000");
    REFUSES(hepaccel_splines_open("gains.txt", NULL, device, &splines), "gains.txt");
}

// run.sh packs two events, of which the first weighs 1 + 2 v.
static void a_packed_monolith_opens(void) {
    hepaccel_splines* splines;
    const float value = 0.25f, *weights;
    const int16_t absent_segment = -1;
    SUCCEEDS(hepaccel_splines_open("line.splines", NULL, device, &splines));
    EXPECT(hepaccel_splines_n_dials(splines) == 1 && hepaccel_splines_n_weights(splines) == 2);
    REFUSES(hepaccel_splines_start(splines, &value, &absent_segment, 1), "segment");
    SUCCEEDS(hepaccel_splines_start(splines, &value, NULL, 1));
    SUCCEEDS(hepaccel_splines_weights(splines, &weights));
    EXPECT(weights[0] == 1.5f && weights[1] == 1);
    hepaccel_splines_free(splines);
}

int main(int argc, char** argv) {
    EXPECT(argc == 2);
    device = argv[1];
    hcal_gives_an_energy_and_names_what_it_lacks();
    strips_give_a_cluster_and_tell_of_damage();
    hgcal_finds_and_measures_clusters();
    bad_arguments_get_a_status_and_a_message();
    a_packed_monolith_opens();
    printf("the C interface of hepaccel %s works on %s\n", hepaccel_version(), device);
}
