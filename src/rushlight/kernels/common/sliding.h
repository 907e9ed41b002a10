/* A window that slides over a line of outputs holds a few of its weights, so that each load serves as many taps. */
#define RL_SLIDING_PIXELS 8
#define RL_SLIDING_TAPS 4

/* Of the `rest` of a line of taps, how many to take next. They lie a stride apart, and five are taken as 3 + 2. */
RL_INLINE rl_size rl_taps_together(rl_size rest, rl_size stride) {
    int takes_four = rest > 3 * stride && (rest <= 4 * stride || rest > 6 * stride);
    return 1 + (rest > stride) + (rest > 2 * stride) + takes_four;
}
