/* For the formulas of dynamic sizes. Division rounds down, and goes bit by bit, as 32-bit Arm would import it. */
static inline int64_t rl_floor_divide(int64_t a, int64_t b) {
    if (b < 0) a = -a, b = -b;
    int64_t rest = a < 0 ? ~a : a, quotient = 0;
    for (int bit = 62; bit >= 0; bit--) {
        if (rest >> bit >= b) rest -= b << bit, quotient |= (int64_t)1 << bit;
    }
    return a < 0 ? ~quotient : quotient;
}

static inline int64_t rl_modulo(int64_t a, int64_t b) { return a - rl_floor_divide(a, b) * b; }
static inline int64_t rl_least(int64_t a, int64_t b) { return a < b ? a : b; }
static inline int64_t rl_most(int64_t a, int64_t b) { return a > b ? a : b; }
