/* Runs an entry's statements. A dry run has seen each of them before. */
#include "runtime/c/instructions.h"

/* Generated. It checks the step at hand and, unless the run is dry, runs it. */
RL_INLINE void rl_dispatch(rl_machine *m, int64_t kernel, int64_t backend, rl_size work, const char *name);

RL_INLINE void rl_step(rl_machine *m, const rl_statement *s) {
    rl_list arguments = rl_list_at(m, s->d, sizeof(rl_argument));
    const char *name = rl_text_at(m, s->e);
    m->is_varied = 0, m->count = arguments.count;
    int64_t work = rl_operand(m, s->c);
    RL_NEEDS(work >= 0 && (rl_size)work == work && m->count <= m->header->most_arguments);
    const rl_argument *each = arguments.items;
    for (rl_size i = 0; i < m->count; i++) {
        rl_region *r = m->regions + i;
        int64_t value = each[i].value & 1 ? rl_operand(m, each[i].value) : each[i].value >> 1;
        if (each[i].place == RL_NUMBER) *r = (rl_region){RL_NUMBER, 0, value, 0, 0};
        else rl_find_region(m, r, each[i].place, value);
        if (r->place == RL_NUMBER) rl_holds(m, (rl_size)value == value);
        m->words[i] = r->place == RL_RECIPE ? (rl_size)&m->recipe : (rl_size)(r->start + (uint64_t)value);
        if (r->place == RL_RECIPE && rl_holds(m, !(each[i].value & 1))) rl_read_recipe(m, value);
    }
    if (!m->status) rl_dispatch(m, s->a, s->b, (rl_size)work, name);
    if (m->status == rushlight_BAD_KERNEL) m->context->missing = name, m->context->missing_backend = (size_t)s->b;
}

/* Python's arithmetic. Only a number from the data can make it overflow. */
RL_INLINE int64_t rl_compute(rl_machine *m, int64_t kind, int64_t a, int64_t b) {
    int64_t result = 0;
    int overflows = 0;
    switch (kind) {
    case RL_ADD: overflows = __builtin_add_overflow(a, b, &result); break;
    case RL_MULTIPLY: overflows = __builtin_mul_overflow(a, b, &result); break;
    case RL_LEAST: return rl_least(a, b);
    case RL_MOST: return rl_most(a, b);
    default:
        if (!rl_holds(m, kind == RL_FLOOR_DIVIDE || kind == RL_MODULO) || (overflows = a == INT64_MIN)) break;
        result = rl_floor_divide(a, b);
        if (kind == RL_MODULO) result = (int64_t)((uint64_t)a - (uint64_t)result * (uint64_t)b);
    }
    if (overflows) rl_fail(m, RL_BAD_VALUE);
    return result;
}

RL_INLINE int64_t rl_value_of(rl_machine *m, const rl_statement *s) {
    if (s->kind == RL_AXIS) {
        if (!rl_holds(m, rl_below(s->b, m->input_ports.count)) || m->is_dry) return 0;
        return rl_holds(m, (uint64_t)s->c < m->inputs[s->b].rank) ? (int64_t)m->inputs[s->b].shape[s->c] : 0;
    }
    if (s->kind != RL_ELEMENT) return rl_compute(m, s->kind, rl_operand(m, s->b), rl_operand(m, s->c));
    rl_region r;
    m->is_varied = 0;
    rl_find_region(m, &r, s->b, rl_operand(m, s->c));
    rl_holds(m, rl_below(s->d, RL_DTYPES));
    if (rl_must_check(m)) rl_holds(m, rl_has_element(&r, (uint64_t)r.offset, rl_dtype_bytes(s->d)));
    return m->status || m->is_dry ? 0 : rl_read_integer(r.start + (uintptr_t)r.offset, s->d);
}

/* A dry run takes no jump, and so sees every statement once. */
RL_FUNCTION int rl_run_statements(rl_machine *m, int64_t index) {
    rl_list list = rl_list_at(m, index, sizeof(rl_statement));
    for (rl_size next = 0; next < list.count && !m->status;) {
        const rl_statement *s = (const rl_statement *)list.items + next++;
        if (s->kind == RL_STEP) {
            rl_step(m, s);
        } else if (s->kind == RL_JUMP) {
            if (rl_holds(m, rl_below(s->a, list.count + 1)) && !rl_operand(m, s->b) && !m->is_dry) next = (rl_size)s->a;
        } else if (s->kind == RL_REQUIRE) {
            int64_t value = rl_operand(m, s->a), low = rl_operand(m, s->b), high = rl_operand(m, s->c);
            if (!m->is_dry && (value < low || value > high)) rl_fail(m, s->d ? RL_BAD_SIZE : RL_BAD_VALUE);
        } else if (s->kind == RL_ROOM) {
            rl_region r;
            rl_find_region(m, &r, s->a, 0);
            if (rl_operand(m, s->b) > r.bytes && !m->is_dry) rl_fail(m, RL_BAD_MEMORY);
        } else {
            int64_t value = rl_value_of(m, s);
            *rl_variable(m, s->a) = value;
        }
    }
    return m->status;
}
