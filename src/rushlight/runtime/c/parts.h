/* The parts of the interpreter. An exact runtime holds only those that its models use, and RL_PARTS says which.
   The dry run refuses an instruction that needs any other, so none of that code is reached. */
#include "runtime/c/format.h"

enum rl_part {
    RL_LOOPS = 1,             /* with plain loads and stores of floats */
    RL_FUSED_ACTIVATIONS = 2, /* other than a clamp, which every layer has */
    RL_OTHER_DTYPES = 4,      /* loads and stores of anything but floats */
    RL_INDEXING = 8,          /* loads and stores at computed addresses */
    RL_POSITIONS = 16,        /* a loop's own indices, as values */
    RL_FLOAT_SUMS = 32,       /* by rows or by terms, since a model's sizes decide which */
    RL_REDUCTIONS = 64        /* all the others */
};

#define RL_HAS_PART(part) (((RL_PARTS) & (part)) != 0)

/* Those that an instruction needs. runtime/emit/parts.py says the same. */
RL_INLINE int rl_parts_for(int64_t code) {
    int64_t operation = rl_operation_of(code);
    if (operation < RL_POSITION || operation > RL_SUM_ROWS) return 0;
    if (operation == RL_POSITION) return RL_LOOPS | RL_POSITIONS;
    if (operation == RL_SUM_ROWS) return RL_LOOPS | RL_FLOAT_SUMS;
    if (operation >= RL_REDUCE_SUM)
        return RL_LOOPS | (rl_operand_dtype_of(code) == rushlight_FLOAT32 ? RL_FLOAT_SUMS : RL_REDUCTIONS);
    int is_plain = operation == RL_LOAD || operation == RL_STORE;
    return RL_LOOPS | (is_plain ? 0 : RL_INDEXING) | (rl_dtype_of(code) == rushlight_FLOAT32 ? 0 : RL_OTHER_DTYPES);
}
