/* A table may name a place outside its image, which then reads the edge. */
RL_INLINE rl_size rl_place_inside(int64_t place, rl_size size) {
    return place < 0 ? 0 : place < size ? (rl_size)place : size - 1;
}
