// A Vulkan layer that writes a line to standard error for each command that bears on timing.
// It declares the little that it needs of Vulkan, so that it builds without the headers.

#include <stdint.h>
#include <stdio.h>
#include <string.h>

typedef void (*Function)(void);
typedef Function (*Find)(void *object, const char *name);

// The loader's list of the layers below, for an instance or a device.
typedef struct Link {
    struct Link *next;
    Find find_for_instance, find_for_device;
} Link;

typedef struct Info {
    uint32_t type;
    struct Info *next;
    uint32_t function;
    Link *link;
} Info;

enum { INSTANCE_LINK = 47, DEVICE_LINK = 48 };

static Find find_for_instance, find_for_device;
static void *instance, *device;

static Link *take_link(Info *info, uint32_t type) {
    while (info->type != type || info->function != 0) info = info->next;
    Link *link = info->link;
    info->link = link->next;
    return link;
}

static int create_instance(Info *info, void *allocator, void **created) {
    find_for_instance = take_link(info, INSTANCE_LINK)->find_for_instance;
    Function below = find_for_instance(NULL, "vkCreateInstance");
    int result = ((__typeof__(&create_instance))below)(info, allocator, created);
    instance = *created;
    return result;
}

static int create_device(void *adapter, Info *info, void *allocator, void **created) {
    find_for_device = take_link(info, DEVICE_LINK)->find_for_device;
    Function below = find_for_instance(instance, "vkCreateDevice");
    int result = ((__typeof__(&create_device))below)(adapter, info, allocator, created);
    device = *created;
    return result;
}

// Logs `hook` by its own name, and gives the function below, to which it passes its arguments on.
#define LOGGED(hook, name) \
    (fputs("command " #hook "\n", stderr), (__typeof__(&hook))find_for_device(device, name))

static void reset(void *commands, uint64_t pool, uint32_t first, uint32_t count) {
    LOGGED(reset, "vkCmdResetQueryPool")(commands, pool, first, count);
}

static void timestamp(void *commands, uint32_t stage, uint64_t pool, uint32_t query) {
    LOGGED(timestamp, "vkCmdWriteTimestamp")(commands, stage, pool, query);
}

static void dispatch(void *commands, uint32_t x, uint32_t y, uint32_t z) {
    LOGGED(dispatch, "vkCmdDispatch")(commands, x, y, z);
}

static void resolve(void *commands, uint64_t pool, uint32_t first, uint32_t count, uint64_t buffer,
                    uint64_t offset, uint64_t stride, uint32_t flags) {
    LOGGED(resolve, "vkCmdCopyQueryPoolResults")
    (commands, pool, first, count, buffer, offset, stride, flags);
}

Function log_find_for_device(void *object, const char *name) {
    if (!strcmp(name, "vkGetDeviceProcAddr")) return (Function)log_find_for_device;
    if (!strcmp(name, "vkCmdResetQueryPool")) return (Function)reset;
    if (!strcmp(name, "vkCmdWriteTimestamp")) return (Function)timestamp;
    if (!strcmp(name, "vkCmdDispatch")) return (Function)dispatch;
    if (!strcmp(name, "vkCmdCopyQueryPoolResults")) return (Function)resolve;
    return find_for_device(object, name);
}

Function log_find_for_instance(void *object, const char *name) {
    if (!strcmp(name, "vkGetInstanceProcAddr")) return (Function)log_find_for_instance;
    if (!strcmp(name, "vkCreateInstance")) return (Function)create_instance;
    if (!strcmp(name, "vkCreateDevice")) return (Function)create_device;
    return find_for_instance ? find_for_instance(object, name) : NULL;
}
