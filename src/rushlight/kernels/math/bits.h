/* Tricks that rest on the layout of a float. */

/* Lanes that wrap around where rl_ints would overflow. */
typedef uint32_t rl_bits __attribute__((vector_size(sizeof(rl_vec))));

/* Adding this to a float below 2^22 rounds it to a whole number, which lands in the low bits of the sum. */
#define RL_ROUNDER 0x1.8p23f

RL_INLINE rl_vec rl_zero_where(rl_ints where, rl_vec x) { return (rl_vec)(~where & (rl_ints)x); }

/* The first 12 significant bits. The product of two such floats is exact, with or without a fused multiply. */
RL_INLINE rl_vec rl_upper_half(rl_vec x) { return (rl_vec)((rl_bits)x & 0xfffff000u); }
