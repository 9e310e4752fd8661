// A small tool that prints what the SDK tells it, and makes the mistake that it is asked for.
// It knows the layouts only as sizes and offsets.
//   PROBE_COUNTERS  names, separated by spaces     PROBE_YAML  definitions to append
//   PROBE_MISTAKE   see makes()
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

typedef uint64_t u64;
typedef struct { char bytes[56]; } Traced0;
typedef struct { char bytes[64]; } Traced1;
typedef struct { char bytes[152]; } Dispatch04;
typedef struct { char bytes[168]; } Dispatch;

#define AT(type, base, offset) (*(type*)((char*)(base) + (offset)))
#define SDK(name, ...) call(name, (u64[6]){__VA_ARGS__})

static void* sdk;
static unsigned version;
static u64 gpu, config, context, wanted[64], wanted_count;

static int makes(const char* mistake) {
    const char* asked = getenv("PROBE_MISTAKE");
    return asked && !strcmp(asked, mistake);
}

// All arguments travel in integer registers.
static unsigned call(const char* name, const u64* a) {
    char symbol[100];
    snprintf(symbol, sizeof symbol, "rocprofiler_%s", name);
    unsigned (*function)(u64, u64, u64, u64, u64, u64) = dlsym(sdk, symbol);
    unsigned status = function(a[0], a[1], a[2], a[3], a[4], a[5]);
    if (status) printf("status %s %u\n", name, status);
    return status;
}

static const char* name_of(u64 counter) {
    u64 info[6];
    SDK("query_counter_info", counter, 1, (u64)info);
    return AT(const char*, info, 8);
}

static unsigned on_agents(unsigned layout, void** agents, size_t count, void* user) {
    for (size_t i = 0; i < count; i++) {
        void* agent = agents[i];
        if (AT(unsigned, agent, 16) != 2) continue;
        if (!gpu) gpu = AT(u64, agent, 8);
        printf("id %lu\n", AT(u64, agent, 8));
        printf("gpu %s/%s cus=%u size=%lu\n", AT(char*, agent, 248), AT(char*, agent, 264),
               AT(unsigned, agent, 72), AT(u64, agent, 0));
    }
    return 0;
}

static unsigned on_counters(u64 agent, u64* ids, size_t count, void* user) {
    char* names = strdup(getenv("PROBE_COUNTERS") ?: "");
    for (char* name = strtok(names, " "); name; name = strtok(NULL, " ")) {
        size_t i = 0;
        while (i < count && strcmp(name, name_of(ids[i]))) i++;
        if (i < count) wanted[wanted_count++] = ids[i];
        else printf("absent %s\n", name);
    }
    return 0;
}

static void choose(char* info, u64* chosen) {
    printf("dispatch %lu kernel=%lu\n", AT(u64, info, 32), AT(u64, info, 24));
    *chosen = makes("unknown config") ? 999 : config;
}

static void report(char* info, char* records, size_t count, size_t stride) {
    if (makes("stop in callback")) SDK("stop_context", context);
    flockfile(stdout);
    printf("records %lu thread=%ld\n", AT(u64, info, 32), syscall(SYS_gettid));
    for (u64 w = 0; w < wanted_count; w++) {
        double sum = 0;
        int instances = 0;
        for (char* record = records; record < records + count * stride; record += stride) {
            u64 counter;
            SDK("query_record_counter_id", AT(u64, record, 0), (u64)&counter);
            if (counter == wanted[w]) sum += AT(double, record, 8), instances++;
        }
        printf("sum %s %.0f in %d\n", name_of(wanted[w]), sum, instances);
    }
    funlockfile(stdout);
}

static void choose04(Dispatch04 data, u64* chosen) { choose(data.bytes + 24, chosen); }
static void choose05(Dispatch data, u64* chosen) { choose(data.bytes + 40, chosen); }
static void report04(Dispatch04 data, char* all, size_t n) { report(data.bytes + 24, all, n, 32); }
static void report05(Dispatch data, char* all, size_t n) { report(data.bytes + 40, all, n, 40); }

// `tail` is where kind, operation, phase and payload start.
static void traced(char* tail) {
    unsigned kind = AT(unsigned, tail, 0), operation = AT(unsigned, tail, 4);
    unsigned phase = AT(unsigned, tail, 8);
    char* payload = AT(char*, tail, 16);
    if (kind == 10 && operation == 1 && phase == 1) printf("load %s\n", AT(char*, payload, 32));
    if (kind == 10 && operation == 1 && phase == 2) puts("unload");
    if (kind == 10 && operation == 2 && phase == 1)
        printf("symbol %s vgprs=%u\n", AT(char*, payload, 24), AT(unsigned, payload, 60));
    if (kind == 7 && operation == 1 && phase == 1) printf("push %s\n", AT(char*, payload, 8));
}

static void traced0(Traced0 record) { traced(record.bytes + 32); }
static void traced1(Traced1 record) { traced(record.bytes + 40); }

static void create_config(void) {
    int new_name = (version >= 10000) != makes("other version's name");
    const char* create = new_name ? "create_counter_config" : "create_profile_config";
    if (makes("reused handle")) {
        SDK(create, gpu, (u64)wanted, 1, (u64)&config);
        SDK(create, gpu, (u64)(wanted + 1), wanted_count - 1, (u64)&config);
    } else {
        SDK(create, gpu, (u64)wanted, wanted_count, (u64)&config);
    }
}

static void start_counting(u64* id) {
    SDK("create_context", (u64)id);
    if (version == 400)
        SDK("configure_callback_dispatch_profile_counting_service", *id, (u64)choose04, 0, (u64)report04);
    else
        SDK("configure_callback_dispatch_counting_service", *id, (u64)choose05, 0, (u64)report05);
    SDK("start_context", *id);
}

static void registered_in_initialize(void) { puts("exit handler"); }

static int initialize(void* finalize_early, void* data) {
    const char* yaml = getenv("PROBE_YAML");
    u64 tracing = makes("dirty context") ? 7 : 0, second = 0;
    if (yaml && !makes("late definitions")) SDK("load_counter_definition", (u64)yaml, strlen(yaml), 2);
    SDK("query_available_agents", 1, (u64)on_agents, makes("large agent") ? 312 : 296);
    if (gpu && !SDK("iterate_agent_supported_counters", gpu, (u64)on_counters)) create_config();
    if (makes("late definitions")) SDK("load_counter_definition", (u64)yaml, strlen(yaml), 2);
    if (SDK("create_context", (u64)&tracing)) return -1;
    u64 callback = version >= 10000 ? (u64)traced1 : (u64)traced0;
    SDK("configure_callback_tracing_service", tracing, 10, 0, 0, callback);
    SDK("configure_callback_tracing_service", tracing, 7, 0, 0, callback);
    SDK("start_context", tracing);
    start_counting(&context);
    if (makes("second context")) start_counting(&second);
    atexit(registered_in_initialize);
    return -1;
}

static void finalize(void* data) {
    u64 late = 0;
    if (makes("late context")) SDK("create_context", (u64)&late);
    printf("finalize %d\n", getpid());
}

void* rocprofiler_configure(unsigned number, const char* text, unsigned priority, void* client) {
    static u64 result[4] = {32, (u64)initialize, (u64)finalize, 0};
    Dl_info place;
    setvbuf(stdout, NULL, _IOLBF, 0);
    version = number;
    printf("configure %u global=%d\n", number, !!dlsym(RTLD_DEFAULT, "rocprofiler_start_context"));
    sdk = dladdr(text, &place) ? dlopen(place.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    return sdk ? result : NULL;
}
