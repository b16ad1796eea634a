// A CPU library in IREE's ABI, with the features that the compiler's samples lack.
//
// VERSION chooses the ABI, 3 to 6. IMPORTS and CONSTANTS add imports and executable constants.
// Each of the other macros breaks one rule.

#include <stddef.h>
#include <stdint.h>

#ifndef CONSTANTS
#define CONSTANTS 0
#endif
#ifndef SANITIZER
#define SANITIZER 0
#endif
#ifndef FAIL_CONSTANTS
#define FAIL_CONSTANTS 2
#endif
#ifndef FAIL_BINDINGS
#define FAIL_BINDINGS 0
#endif
#ifndef STAMP
#define STAMP 0
#endif

typedef int (*import_fn)(void *parameters, void *context, void *reserved);

struct environment {
  const uint32_t *constants;
  int (*thunk)(import_fn, void *, void *, void *);
  const import_fn *imports;
  void **contexts;
  uint64_t processor[8];
};

struct dispatch {
  uint32_t size_x, size_y;
  uint16_t size_z, constant_count;
  uint32_t count_x, count_y;
  uint16_t count_z;
  uint8_t concurrency, binding_count;
  const uint32_t *constants;
  void *const *bindings;
  const size_t *lengths;
};

struct workgroup {
  uint32_t x, y;
  uint16_t z, reserved;
  uint32_t processor;
  void *local;
  uint32_t local_bytes;
};

#define KERNEL(name) \
  int name(const struct environment *e, const struct dispatch *d, const struct workgroup *w)
typedef KERNEL((*kernel_fn));

// Adds each workgroup's id, as decimal digits, to its own element.
static KERNEL(visit) {
  uint32_t *out = d->bindings[0];
  out[(w->z * d->count_y + w->y) * d->count_x + w->x] += 1000 + 100 * w->z + 10 * w->y + w->x;
  return 0;
}

// Reports what it was given.
static KERNEL(echo) {
  const uint32_t *in = d->bindings[0];
  uint32_t *out = d->bindings[1];
  *out++ = in[0];
  *out++ = d->constants[0];
  *out++ = d->constant_count;
  *out++ = d->binding_count;
  *out++ = d->lengths[0];
  *out++ = d->lengths[1];
  *out++ = d->size_x * 100 + d->size_y * 10 + d->size_z;
  *out++ = ((uintptr_t)e | (uintptr_t)d | (uintptr_t)w) % 16;
  *out++ = STAMP;
  *out++ = e->processor[0];
  for (int i = 0; i < CONSTANTS; i++) *out++ = e->constants[i];
  return 0;
}

// Passes element i to import i, and skips a null one.
static KERNEL(call) {
  uint32_t *values = d->bindings[0];
  for (int i = 0; i < 2; i++) {
    int code = e->imports[i] ? e->thunk(e->imports[i], &values[i], e->contexts[i], NULL) : 0;
    if (code) return code;
  }
  return 0;
}

// Fills all its local memory with the constant, and sums it.
static KERNEL(scratch) {
  volatile uint32_t *local = w->local;
  uint32_t *out = d->bindings[0], words = w->local_bytes / 4, sum = 0;
  for (uint32_t i = 0; i < words; i++) local[i] = d->constants[0];
  for (uint32_t i = 0; i < words; i++) sum += local[i];
  out[w->x] = sum;
  return (uintptr_t)local % 64;
}

// Returns constant 1 in the workgroup that constant 0 names, and 99 in any later one.
static KERNEL(fail) {
  return w->x < d->constants[0] ? 0 : w->x == d->constants[0] ? (int)d->constants[1] : 99;
}

static KERNEL(halve) {
  *(float *)d->bindings[0] *= 0.5f;
  return 0;
}

#define EXPORTS 6
static const kernel_fn functions[EXPORTS] = {visit, echo, call, scratch, fail, halve};
static const char *const names[EXPORTS] = {"visit", "echo", "call", "scratch", "fail", "halve"};
static const char *const tags[EXPORTS] = {"one per element", "", NULL, "three pages"};
static const char *const imports[] = {"add_context", "?negate"};

#if VERSION == 6
struct attributes {
  uint64_t flags;
  uint16_t pages;
  uint8_t constants, bindings;
  uint32_t size_x, size_y;
  uint16_t size_z, parameters;
  uint64_t reserved[5];
};
#define ATTRIBUTES(pages, constants, bindings, flags, ...) \
  {flags, pages, constants, bindings, __VA_ARGS__}
#elif VERSION == 5
struct attributes {
  uint16_t pages;
  uint8_t constants, bindings;
  uint32_t reserved[17];
};
#define ATTRIBUTES(pages, constants, bindings, ...) {pages, constants, bindings}
#else
struct attributes {
  uint16_t pages, reserved;
};
#define ATTRIBUTES(pages, ...) {pages}
#endif

static const struct attributes attributes[EXPORTS] = {
    ATTRIBUTES(0, 0, 1, 1, 1, 1, 1),
    ATTRIBUTES(0, 1, 2, 2, 4, 3, 2, 4),
    ATTRIBUTES(0, 0, 1, 0, 1, 1, 1),
    ATTRIBUTES(3, 1, 1, 0, 1, 1, 1),
    ATTRIBUTES(0, FAIL_CONSTANTS, FAIL_BINDINGS, 0, 1, 1, 1),
    ATTRIBUTES(0, 0, 1, 0, 1, 1, 1),
};

struct parameter {
  uint8_t kind, size;
  uint16_t flags, name, offset;
};
static const struct parameter echo_parameters[] = {
    {1, 8, 0, 2, 0}, {1, 8, 0, UINT16_MAX, 1}, {0, 4, 5, 0, 0}, {2, 8, 0, 1, 8}};
static const struct parameter *const parameters[EXPORTS] = {NULL, echo_parameters};
static const char *const parameter_names[] = {"value", "address", "input"};

static const struct header {
  uint32_t version;
  const char *name;
  uint32_t features, sanitizer;
} header = {VERSION, "sample", 0, SANITIZER};

static const struct {
  const struct header *header;
  uint32_t import_count;
  const char *const *imports;
  uint32_t export_count;
  const kernel_fn *functions;
  const struct attributes *attributes;
#if VERSION == 6
  const struct parameter *const *parameters;
  const void *occupancy;
#endif
  const char *const *names;
  const char *const *tags;
#if VERSION == 6
  const char *const *parameter_names;
#endif
  const void *locations;
#if VERSION > 3
  const void *stages;
#endif
  uint32_t constant_count;
#if VERSION > 3
  uint64_t source_count;
  const void *sources;
#endif
} library = {
    .header = &header,
#ifdef IMPORTS
    .import_count = 2,
    .imports = imports,
#endif
    .export_count = EXPORTS,
    .functions = functions,
#ifndef NO_ATTRIBUTES
    .attributes = attributes,
#endif
#if VERSION == 6
    .parameters = parameters,
    .parameter_names = parameter_names,
#endif
#ifndef NO_NAMES
    .names = names,
#endif
    .tags = tags,
    .constant_count = CONSTANTS,
};

#ifdef NO_QUERY
#define iree_hal_executable_library_query something_else
#endif
const void *iree_hal_executable_library_query(uint32_t version, const struct environment *e) {
  return version == VERSION ? &library : NULL;
}
