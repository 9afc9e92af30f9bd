// A libcuda with one card, whose faults are chosen by environment variables.

#include <stdlib.h>
#include <string.h>

static int setting(const char* name, int otherwise) {
    const char* text = getenv(name);
    return text ? atoi(text) : otherwise;
}

static int give(int* place, int value) {
    *place = value;
    return 0;
}

int cuInit(unsigned flags) { return setting("FAKE_INIT", 0); }
int cuDriverGetVersion(int* version) { return give(version, setting("FAKE_VERSION", 13000)); }
int cuDeviceGetCount(int* count) { return give(count, 1); }
int cuDeviceGet(int* device, int ordinal) { return give(device, ordinal); }
int cuDevicePrimaryCtxRetain(void** context, int device) { return 0; }
int cuCtxPushCurrent_v2(void* context) { return 0; }
int cuCtxPopCurrent_v2(void** context) { return 0; }
int cuModuleLoadData(void** module, const void* image) { return setting("FAKE_LOAD", 999); }

int cuDeviceGetAttribute(int* value, int attribute, int device) {
    const int major_capability = 75;
    return give(value, attribute == major_capability ? setting("FAKE_MAJOR", 9) : 0);
}

int cuDeviceGetName(char* name, int room, int device) {
    strcpy(name, "Fake card");
    return 0;
}

int cuDeviceTotalMem_v2(size_t* bytes, int device) {
    *bytes = 1 << 30;
    return 0;
}

int cuGetErrorName(int code, const char** name) {
    *name = code < 1000 ? "FAKE_ERROR" : NULL;
    return 0;
}
