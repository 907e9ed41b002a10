/* Dynamic dispatch: the application's kernels first, then a table of the runtime's own. */
#include "runtime/c/extents.h"

#define RL_MOST_TENSORS 32

/* The application's answer. It is rushlight_BAD_KERNEL if none of its kernels takes the call. */
RL_FUNCTION int rl_offer(rl_machine *m, const char *name, const char *backend, const rushlight_call *call) {
    const rushlight_kernel *each = m->context->kernels;
    for (size_t i = 0; i < m->context->kernel_count; i++) {
        if (!rl_is_same_text(each[i].name, name) || !rl_is_same_text(each[i].backend, backend)) continue;
        int status = each[i].run(each[i].user, call);
        if (status != rushlight_BAD_KERNEL) return status ? RL_BAD_CALL : RL_OK;
    }
    return rushlight_BAD_KERNEL;
}

RL_FUNCTION int rl_is_overridden(rl_machine *m, const char *name, const char *backend, rl_size work) {
    const rushlight_call call = {m->words, (size_t)work, NULL, NULL, 0, 0};
    int status = rl_offer(m, name, backend, &call);
    if (status != rushlight_BAD_KERNEL) m->status = status;
    return status != rushlight_BAD_KERNEL;
}

/* The arguments are the number of inputs, then for each tensor its address, dtype, rank and sizes. */
RL_FUNCTION void rl_call_bound_function(rl_machine *m, const char *name, const char *backend) {
    rushlight_tensor tensors[RL_MOST_TENSORS];
    rl_size count = 0, *end = m->words + m->count;
    RL_NEEDS(m->count > 0 && rl_is_number(m, m->words));
    for (rl_size *at = m->words + 1; at < end; at += 3 + at[2], count++) {
        RL_NEEDS(count < RL_MOST_TENSORS && end - at >= 3 && rl_below(at[1], RL_DTYPES));
        RL_NEEDS(rl_below(at[2], rl_least(end - at - 3, rushlight_MOST_AXES) + 1));
        for (rl_size word = 1; word < 3 + at[2]; word++) RL_NEEDS(rl_is_number(m, at + word));
        rushlight_tensor *t = tensors + count;
        int64_t elements = 1, use = count < m->words[0] ? RL_READ | RL_IF_GIVEN : RL_WRITE;
        for (rl_size axis = 0; axis < at[2]; axis++) {
            RL_NEEDS(at[3 + axis] >= 0);
            t->shape[axis] = (size_t)at[3 + axis], elements = rl_times(elements, at[3 + axis]);
        }
        if (rl_must_check(m)) rl_touches(m, at, rl_dtype_bytes(at[1]), (int)use, &elements, 1);
        t->data = (void *)at[0], t->dtype = (size_t)at[1], t->rank = (size_t)at[2];
        t->bytes = at[0] ? (size_t)rl_times(elements, rl_dtype_bytes(at[1])) : 0;
    }
    RL_NEEDS(rl_below(m->words[0], count + 1));
    const size_t inputs = (size_t)m->words[0];
    const rushlight_call call = {NULL, 0, tensors, tensors + inputs, inputs, (size_t)count - inputs};
    if (!m->status && !m->is_dry) m->status = rl_offer(m, name, backend, &call);
}

typedef struct {
    uint32_t kernel, backend;
    void (*step)(rl_machine *m, rl_size work);
} rl_table_row;

/* The last row has no step. */
RL_INLINE void rl_look_up(rl_machine *m, const rl_table_row *row, int64_t kernel, int64_t backend, rl_size work) {
    while (row->step && (row->kernel != kernel || row->backend != backend)) row++;
    if (row->step) row->step(m, work);
    else rl_fail(m, rushlight_BAD_KERNEL);
}

int rushlight_use_kernels(rushlight_context *context, const rushlight_kernel *kernels, size_t count) {
    if (!context || (count && !kernels)) return RL_BAD_ARGUMENT;
    for (size_t i = 0; i < count; i++) {
        if (!kernels[i].name || !kernels[i].backend || !kernels[i].run) return RL_BAD_ARGUMENT;
    }
    context->kernels = kernels, context->kernel_count = count;
    return RL_OK;
}
