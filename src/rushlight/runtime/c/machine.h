/* The state of one call, and careful reading of the file. A fault is remembered in `status`, and whatever was being
   read comes back empty, so that callers need to look only before they act. */
#include "runtime/c/parts.h"

#define RL_REGISTER_BYTES 16384
#define RL_DTYPES (rushlight_UINT32 + 1)
#define RL_MOST_COUNT (1 << 20) /* of variables, and of one step's arguments */
#define RL_IS_32_BIT (sizeof(rl_size) == 4)
#define RL_MOST_BYTES (RL_IS_32_BIT ? INT32_MAX : (int64_t)1 << 60) /* of a file, a workspace or a tensor */
#define RL_MOST_SIZE ((int64_t)1 << (8 * sizeof(rl_size) - 2))      /* so that a sum of two cannot overflow */

/* The buffer that an argument points into. */
typedef struct {
    int64_t place, bytes, offset;
    uintptr_t start;
    int is_writable;
} rl_region;

typedef struct {
    const void *items;
    rl_size count;
} rl_list;

typedef struct {
    rl_list first, each, last;
    char *registers;
    rl_size lanes, register_bytes; /* of each register */
} rl_recipe;

typedef struct {
    rushlight_context *context;
    const rl_header *header;
    int status;
    int is_dry;    /* A dry run checks all that is known without inputs, and runs nothing. */
    int is_roomy;  /* The caller's tensors are as large, and as well aligned, as the dry run took them to be. */
    int is_varied; /* What is being read differs from call to call. */
    rl_list input_ports, output_ports;
    const rushlight_tensor *inputs, *outputs;
    char *registers, *workspace;
    int64_t *variables;
    /* Of the step at hand. */
    rl_size *words, *counters, count;
    rl_region *regions;
    rl_recipe recipe;
} rl_machine;

RL_INLINE int rl_fail(rl_machine *m, int status) { return m->status = m->status ? m->status : status; }

RL_INLINE int rl_holds(rl_machine *m, int condition) { return condition || !rl_fail(m, rushlight_BAD_MODEL); }

RL_INLINE int rl_has_parts(rl_machine *m, int parts) {
    return !(parts & ~(RL_PARTS)) || !rl_fail(m, rushlight_BAD_KERNEL);
}

RL_INLINE int rl_below(int64_t index, int64_t count) { return (uint64_t)index < (uint64_t)count; }

/* A hexadecimal digit for each dtype. */
RL_INLINE rl_size rl_dtype_bytes(int64_t dtype) { return (rl_size)(0x4444444211124884 >> 4 * (dtype & 15) & 15); }

RL_FUNCTION rl_list rl_list_at(rl_machine *m, int64_t index, size_t item_bytes) {
    const int64_t *words = (const int64_t *)m->header, count = m->header->bytes / 8;
    int64_t bytes;
    int fits = rl_below(index, count) && words[index] >= 0 &&
               !__builtin_mul_overflow(words[index], item_bytes, &bytes) && bytes <= (count - index - 1) * 8;
    return rl_holds(m, fits) ? (rl_list){words + index + 1, (rl_size)words[index]} : (rl_list){words, 0};
}

/* A text's last byte is 0. */
RL_FUNCTION const char *rl_text_at(rl_machine *m, int64_t index) {
    rl_list text = rl_list_at(m, index, 1);
    return rl_holds(m, text.count && !((const char *)text.items)[text.count - 1]) ? text.items : "";
}

RL_FUNCTION int rl_is_same_text(const char *a, const char *b) {
    while (*a && *a == *b) a++, b++;
    return *a == *b;
}

RL_INLINE int64_t *rl_variable(rl_machine *m, int64_t index) {
    return m->variables + (rl_holds(m, rl_below(index, m->header->variables)) ? index : 0);
}

RL_FUNCTION int64_t rl_operand(rl_machine *m, int64_t operand) {
    if (!(operand & 1)) return operand >> 1;
    m->is_varied = 1;
    int64_t *variable = rl_variable(m, operand >> 1);
    return m->is_dry ? 0 : *variable;
}

RL_FUNCTION void rl_find_region(rl_machine *m, rl_region *r, int64_t place, int64_t offset) {
    r->place = place, r->offset = offset, r->start = 0, r->bytes = 0, r->is_writable = place == RL_IN_WORKSPACE;
    if (place == RL_IN_FILE) r->start = (uintptr_t)m->header, r->bytes = m->header->bytes;
    if (place == RL_IN_WORKSPACE) r->start = (uintptr_t)m->workspace, r->bytes = m->header->workspace_bytes;
    if (!rl_holds(m, rl_below(place, RL_IN_TENSOR + m->input_ports.count + m->output_ports.count))) return;
    if (place < RL_IN_TENSOR) return;

    rl_size number = (rl_size)place - RL_IN_TENSOR;
    if ((r->is_writable = number >= m->input_ports.count)) number -= m->input_ports.count;
    if (m->is_dry) {
        r->bytes = ((const rl_port *)(r->is_writable ? m->output_ports : m->input_ports).items)[number].most_bytes;
    } else {
        const rushlight_tensor *tensor = (r->is_writable ? m->outputs : m->inputs) + number;
        r->start = (uintptr_t)tensor->data, r->bytes = (int64_t)tensor->bytes, m->is_varied |= !m->is_roomy;
    }
}

/* Whether a region holds a whole, aligned element at this offset. */
RL_INLINE int rl_has_element(const rl_region *r, uint64_t offset, rl_size bytes) {
    int is_aligned = !((r->start + offset) & (uint64_t)(bytes - 1));
    return is_aligned && r->bytes >= bytes && offset <= (uint64_t)(r->bytes - bytes);
}

/* A float comes as its bits. */
RL_FUNCTION int64_t rl_read_integer(uintptr_t address, int64_t dtype) {
    switch (dtype) {
    case rushlight_FLOAT64:
    case rushlight_INT64: return *(const int64_t *)address;
    case rushlight_INT16: return *(const int16_t *)address;
    case rushlight_INT8: return *(const int8_t *)address;
    case rushlight_UINT8: return *(const uint8_t *)address;
    case rushlight_UINT16: return *(const uint16_t *)address;
    case rushlight_UINT32: return *(const uint32_t *)address;
    case rushlight_BOOL: return *(const uint8_t *)address != 0;
    default: return *(const int32_t *)address;
    }
}
