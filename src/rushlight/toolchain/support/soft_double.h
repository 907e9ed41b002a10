/* IEEE 754 doubles in integers, rounded to the nearest. Each goes by its bits. Size comes before speed. */
#define RL_SOFT_SIGN ((uint64_t)1 << 63)
#define RL_SOFT_INFINITY ((uint64_t)0x7ff << 52)
#define RL_SOFT_NAN ((uint64_t)0xfff << 51)

enum rl_soft_format { RL_SOFT_FLOAT = 23, RL_SOFT_DOUBLE = 52 }; /* by the bits of the fraction */
enum rl_soft_order { RL_SOFT_LESS, RL_SOFT_EQUAL, RL_SOFT_GREATER, RL_SOFT_UNORDERED };

static uint64_t rl_magnitude(int64_t n) { return n < 0 ? 0 - (uint64_t)n : (uint64_t)n; }
static uint64_t rl_soft_abs(uint64_t x) { return x & ~RL_SOFT_SIGN; }

/* The lowest bit of the result says whether any was lost, which is all that rounding needs to know of them. */
static uint64_t rl_soft_shift_down(uint64_t digits, int by) {
    return by > 63 ? digits != 0 : digits >> by | (digits >> by << by != digits);
}

/* The nearest to digits * 2^exponent. */
static uint64_t rl_soft_round(int is_negative, uint64_t digits, int exponent, enum rl_soft_format format) {
    int fraction = (int)format, bias = format == RL_SOFT_DOUBLE ? 1023 : 127;
    uint64_t sign = is_negative ? (uint64_t)(2 * bias + 2) << fraction : 0;
    if (!digits) return sign;
    int zeros = __builtin_clzll(digits), field = exponent + 63 - zeros + bias;
    if (field > 2 * bias) return sign | (uint64_t)(2 * bias + 1) << fraction;
    digits = rl_soft_shift_down(digits << zeros, 61 - fraction + (field < 1 ? 1 - field : 0));
    digits = (digits + 1 + (digits >> 2 & 1)) >> 2;
    /* The leading digit adds one to the exponent's field, and so does a carry out of the rounding. */
    return sign | (((uint64_t)(field < 1 ? 0 : field - 1) << fraction) + digits);
}

/* A finite x is digits * 2^exponent, with the highest digit at bit 52 unless x is 0. */
static uint64_t rl_soft_digits(uint64_t x, int *exponent) {
    int field = (int)(x >> 52 & 0x7ff);
    uint64_t digits = x << 12 >> 12 | (uint64_t)(field != 0) << 52;
    for (*exponent = field + !field - 1075; digits && !(digits >> 52); --*exponent) digits <<= 1;
    return digits;
}

static enum rl_soft_order rl_soft_compare(uint64_t a, uint64_t b) {
    if (rl_soft_abs(a) > RL_SOFT_INFINITY || rl_soft_abs(b) > RL_SOFT_INFINITY) return RL_SOFT_UNORDERED;
    if (a == b || !rl_soft_abs(a | b)) return RL_SOFT_EQUAL;
    return ((a | b) >> 63 ? a > b : a < b) ? RL_SOFT_LESS : RL_SOFT_GREATER;
}

static uint64_t rl_soft_add(uint64_t a, uint64_t b) {
    uint64_t large = rl_soft_abs(a) < rl_soft_abs(b) ? b : a, small = a ^ b ^ large;
    if (rl_soft_abs(large) >= RL_SOFT_INFINITY) return (a ^ b) == RL_SOFT_SIGN ? RL_SOFT_NAN : large;
    if ((a ^ b) == RL_SOFT_SIGN) return 0;
    if (!rl_soft_abs(small)) return large;
    int exponent, lower;
    uint64_t sum = rl_soft_digits(large, &exponent) << 10, term = rl_soft_digits(small, &lower) << 10;
    term = rl_soft_shift_down(term, exponent - lower);
    return rl_soft_round((int)(large >> 63), (a ^ b) >> 63 ? sum - term : sum + term, exponent - 10, RL_SOFT_DOUBLE);
}

static uint64_t rl_soft_multiply(uint64_t a, uint64_t b) {
    uint64_t sign = (a ^ b) & RL_SOFT_SIGN;
    a = rl_soft_abs(a), b = rl_soft_abs(b);
    if (a > RL_SOFT_INFINITY || b > RL_SOFT_INFINITY) return RL_SOFT_NAN;
    if (a == RL_SOFT_INFINITY || b == RL_SOFT_INFINITY) return a && b ? sign | RL_SOFT_INFINITY : RL_SOFT_NAN;
    int a_exponent, b_exponent;
    a = rl_soft_digits(a, &a_exponent), b = rl_soft_digits(b, &b_exponent);
    uint64_t low = (uint64_t)(uint32_t)a * (uint32_t)b;
    uint64_t middle = (a >> 32) * (uint32_t)b + (b >> 32) * (uint32_t)a + (low >> 32);
    uint64_t digits = ((a >> 32) * (b >> 32) << 20) + (middle >> 12);
    digits |= (middle & 0xfff) || (uint32_t)low;
    return rl_soft_round(sign != 0, digits, a_exponent + b_exponent + 44, RL_SOFT_DOUBLE);
}

static uint64_t rl_soft_divide(uint64_t a, uint64_t b) {
    uint64_t sign = (a ^ b) & RL_SOFT_SIGN, digits = 0;
    a = rl_soft_abs(a), b = rl_soft_abs(b);
    if (a > RL_SOFT_INFINITY || b > RL_SOFT_INFINITY) return RL_SOFT_NAN;
    if (a == RL_SOFT_INFINITY || !b) return a == b ? RL_SOFT_NAN : sign | RL_SOFT_INFINITY;
    if (b == RL_SOFT_INFINITY) return sign;
    int a_exponent, b_exponent;
    a = rl_soft_digits(a, &a_exponent), b = rl_soft_digits(b, &b_exponent);
    for (int bit = 0; bit < 58; bit++, a <<= 1) {
        digits <<= 1;
        if (a >= b) a -= b, digits |= 1;
    }
    return rl_soft_round(sign != 0, digits | (a != 0), a_exponent - b_exponent - 57, RL_SOFT_DOUBLE);
}

static uint64_t rl_soft_widen(uint32_t x) {
    uint32_t field = x >> 23 & 0xff, fraction = x & 0x7fffff;
    if (field == 0xff) return (uint64_t)(x >> 31) << 63 | (fraction ? RL_SOFT_NAN : RL_SOFT_INFINITY);
    return rl_soft_round((int)(x >> 31), field ? fraction | 1 << 23 : fraction, (int)field + !field - 150,
                         RL_SOFT_DOUBLE);
}

static uint32_t rl_soft_narrow(uint64_t x) {
    if (rl_soft_abs(x) > RL_SOFT_INFINITY) return 0x7fc00000;
    int exponent;
    uint64_t digits = rl_soft_digits(x, &exponent);
    return (uint32_t)rl_soft_round((int)(x >> 63), digits, exponent, RL_SOFT_FLOAT);
}

/* The low 64 bits of the whole part. */
static uint64_t rl_soft_truncate(uint64_t x) {
    int exponent;
    uint64_t digits = rl_soft_digits(x, &exponent);
    digits = exponent < -63 || exponent > 63 ? 0 : exponent < 0 ? digits >> -exponent : digits << exponent;
    return x >> 63 ? 0 - digits : digits;
}
