/* The functions of rushlight.h. */
#include "runtime/c/statements.h"

static const char rl_backends[][16] = {RL_BACKEND_NAMES};

RL_INLINE int rl_check_header(const rl_header *h, size_t bytes) {
    if (!h || (uintptr_t)h % 8 || bytes < sizeof *h || h->magic != RL_MAGIC) return rushlight_BAD_MODEL;
    if (h->version != RL_VERSION) return rushlight_BAD_VERSION;
    int fits = h->bytes >= (int64_t)sizeof *h && (uint64_t)h->bytes <= bytes && h->bytes < RL_MOST_BYTES &&
               rl_below(h->workspace_bytes, RL_MOST_BYTES) && h->variables > 0 && h->variables <= RL_MOST_COUNT &&
               rl_below(h->most_arguments, RL_MOST_COUNT);
    return fits ? RL_OK : rushlight_BAD_MODEL;
}

/* The memory holds the registers, then what one step needs, then the workspace, which alone a kernel can reach. */
RL_INLINE size_t rl_bookkeeping_bytes(const rl_header *h) {
    size_t arguments = (size_t)h->most_arguments * (2 * sizeof(rl_size) + sizeof(rl_region));
    return (RL_REGISTER_BYTES + (size_t)h->variables * 8 + arguments + 63) / 64 * 64;
}

RL_FUNCTION void rl_start(rl_machine *m, const rushlight_context *context, int is_dry) {
    const rl_header *h = m->header = context->file;
    m->context = (rushlight_context *)context, m->status = RL_OK, m->is_dry = is_dry, m->is_roomy = 1;
    m->registers = context->memory, m->workspace = m->registers + rl_bookkeeping_bytes(h);
    m->variables = (int64_t *)(m->registers + RL_REGISTER_BYTES);
    m->words = (rl_size *)(m->variables + h->variables), m->counters = m->words + h->most_arguments;
    m->regions = (rl_region *)(m->counters + h->most_arguments);
}

RL_FUNCTION void rl_enter(rl_machine *m, const rl_entry *entry) {
    m->input_ports = rl_list_at(m, entry->inputs, sizeof(rl_port));
    m->output_ports = rl_list_at(m, entry->outputs, sizeof(rl_port));
}

RL_FUNCTION const rl_entry *rl_find_entry(rl_machine *m, const rushlight_context *context, const char *name) {
    if (!context || !context->file || !name) return NULL;
    rl_start(m, context, 0);
    rl_list entries = rl_list_at(m, m->header->entries, sizeof(rl_entry));
    for (const rl_entry *each = entries.items; each < (const rl_entry *)entries.items + entries.count; each++) {
        if (rl_is_same_text(rl_text_at(m, each->name), name)) return rl_enter(m, each), each;
    }
    return NULL;
}

/* Fills in a tensor's dtype and shape, which is the largest or the present one. Returns its size in bytes. */
RL_FUNCTION int64_t rl_describe(rl_machine *m, const rl_port *port, rushlight_tensor *tensor, int is_largest) {
    rl_list axes = rl_list_at(m, port->axes, sizeof(rl_axis));
    int64_t bytes = rl_dtype_bytes(port->dtype);
    if (!rl_holds(m, rl_below(port->dtype, RL_DTYPES) && axes.count <= rushlight_MOST_AXES)) return 0;
    tensor->dtype = (size_t)port->dtype, tensor->rank = (size_t)axes.count;
    for (rl_size axis = 0; axis < axes.count; axis++) {
        const rl_axis *each = (const rl_axis *)axes.items + axis;
        int64_t size = is_largest ? each->most : rl_operand(m, each->size);
        tensor->shape[axis] = (size_t)size;
        bytes = rl_times(bytes, rl_holds(m, size >= 0 && (rl_size)size == size) ? size : 0);
    }
    return bytes;
}

RL_FUNCTION void rl_check_ports(rl_machine *m, rl_list ports) {
    rushlight_tensor tensor;
    for (const rl_port *each = ports.items; each < (const rl_port *)ports.items + ports.count; each++) {
        rl_text_at(m, each->name);
        rl_holds(m, rl_describe(m, each, &tensor, 1) == each->most_bytes && each->most_bytes < RL_MOST_BYTES);
    }
}

int rushlight_memory_bytes(const void *file, size_t file_bytes, size_t *memory_bytes) {
    if (!memory_bytes) return RL_BAD_ARGUMENT;
    int status = rl_check_header(file, file_bytes);
    if (status) return status;
    *memory_bytes = 63 + rl_bookkeeping_bytes(file) + (size_t)((const rl_header *)file)->workspace_bytes;
    return RL_OK;
}

int rushlight_init(rushlight_context *context, const void *file, size_t file_bytes, void *memory, size_t memory_bytes) {
    if (!context) return RL_BAD_ARGUMENT;
    context->file = context->kernels = context->missing = NULL, context->kernel_count = 0;
#if RL_HAS_THREADS
    context->threads.count = 1;
#endif
    if (!RL_CPU_CAN_RUN) return RL_BAD_CPU;
    RL_CHOOSE_VARIANT(context);
    size_t needed;
    int status = rushlight_memory_bytes(file, file_bytes, &needed);
    if (status) return status;
    if (!memory || memory_bytes < needed) return RL_BAD_MEMORY;
    context->file = file, context->memory = (char *)memory + (0 - (uintptr_t)memory) % 64;

    rl_machine m;
    rl_start(&m, context, 1);
    rl_list entries = rl_list_at(&m, m.header->entries, sizeof(rl_entry));
    for (const rl_entry *each = entries.items; each < (const rl_entry *)entries.items + entries.count; each++) {
        rl_text_at(&m, each->name);
        rl_enter(&m, each);
        rl_check_ports(&m, m.input_ports), rl_check_ports(&m, m.output_ports);
        if (RL_IN_VARIANT(context, rl_run_statements)(&m, each->statements)) break;
    }
    if (!m.status && rushlight_reset(context)) m.status = rushlight_BAD_MODEL;
    if (m.status) context->file = NULL;
    return m.status;
}

#if RL_HAS_THREADS
int rushlight_use_threads(rushlight_context *context, size_t count,
                          __typeof__(context->threads.parallel_for) parallel_for, void *pool, void *memory,
                          size_t memory_bytes) {
    size_t each;
    if (!context || !context->file || rushlight_memory_bytes(context->file, SIZE_MAX, &each)) return RL_BAD_ARGUMENT;
    return rl_use_threads(&context->threads, count, parallel_for, pool, memory, memory_bytes, each + 1);
}
#endif

RL_FUNCTION int rl_port_of(const rushlight_context *context, const char *entry, int is_output, size_t number,
                           rushlight_tensor *tensor, const char **name) {
    rl_machine m;
    if (!rl_find_entry(&m, context, entry) || !tensor) return RL_BAD_ARGUMENT;
    rl_list ports = is_output ? m.output_ports : m.input_ports;
    if (number >= (size_t)ports.count) return RL_BAD_ARGUMENT;
    tensor->bytes = (size_t)rl_describe(&m, (const rl_port *)ports.items + number, tensor, 1);
    if (name) *name = rl_text_at(&m, ((const rl_port *)ports.items)[number].name);
    return m.status;
}

int rushlight_input(const rushlight_context *context, const char *entry, size_t number, rushlight_tensor *tensor,
                    const char **name) {
    return rl_port_of(context, entry, 0, number, tensor, name);
}

int rushlight_output(const rushlight_context *context, const char *entry, size_t number, rushlight_tensor *tensor,
                     const char **name) {
    return rl_port_of(context, entry, 1, number, tensor, name);
}

RL_INLINE int rl_is_usable(rl_machine *m, const rushlight_tensor *t, const rl_port *port) {
    m->is_roomy &= t->bytes >= (size_t)port->most_bytes && (uintptr_t)t->data % 8 == 0;
    int is_aligned = !((uintptr_t)t->data & (size_t)(rl_dtype_bytes(port->dtype) - 1));
    return is_aligned && (t->data || !t->bytes) && t->bytes <= INTPTR_MAX;
}

int rushlight_run(rushlight_context *context, const char *name, const rushlight_tensor *inputs, size_t input_count,
                  rushlight_tensor *outputs, size_t output_count) {
    rl_machine m;
    const rl_entry *entry = rl_find_entry(&m, context, name);
    if (!entry || input_count != (size_t)m.input_ports.count || output_count != (size_t)m.output_ports.count ||
        (input_count && !inputs) || (output_count && !outputs)) {
        return RL_BAD_ARGUMENT;
    }
    const rl_port *input_ports = m.input_ports.items, *output_ports = m.output_ports.items;
    for (size_t i = 0; i < input_count; i++) {
        const rl_port *port = input_ports + i;
        if (inputs[i].dtype != (size_t)port->dtype || !rl_is_usable(&m, inputs + i, port)) return RL_BAD_ARGUMENT;
        if (inputs[i].rank != (size_t)rl_list_at(&m, port->axes, sizeof(rl_axis)).count) return RL_BAD_SIZE;
    }
    for (size_t i = 0; i < output_count; i++) {
        if (!rl_is_usable(&m, outputs + i, output_ports + i)) return RL_BAD_ARGUMENT;
    }
    m.inputs = inputs, m.outputs = outputs;
    RL_IN_VARIANT(context, rl_run_statements)(&m, entry->statements);
    /* The caller will read by these shapes, so they too must fit. */
    for (size_t i = 0; i < output_count && !m.status; i++) {
        rl_holds(&m, (uint64_t)rl_describe(&m, output_ports + i, outputs + i, 0) <= outputs[i].bytes);
    }
    return m.status;
}

int rushlight_reset(rushlight_context *context) { return rushlight_run(context, "reset", NULL, 0, NULL, 0); }

int rushlight_missing(const rushlight_context *context, const char **operator_name, const char **backend) {
    if (!context || !context->missing || !operator_name || !backend) return RL_BAD_ARGUMENT;
    size_t known = sizeof rl_backends / sizeof *rl_backends;
    *operator_name = context->missing;
    *backend = context->missing_backend < known ? rl_backends[context->missing_backend] : "unknown";
    return RL_OK;
}
