/* Fills each lane from a place of its own. */

RL_INLINE rl_vec rl_gather(const float *from, rl_ints places) {
    rl_vec found = rl_splat(0);
    RL_UNROLL for (int lane = 0; lane < RL_LANES; lane++) found[lane] = from[places[lane]];
    return found;
}

/* The places count through the lanes of `first` and then those of `second`. */
RL_INLINE rl_vec rl_look_up_lanes(rl_vec first, rl_vec second, rl_ints places) {
#if defined(RL_AVX512)
    return _mm512_permutex2var_ps(first, (__m512i)places, second);
#elif defined(RL_AVX2)
    return rl_select(places < RL_LANES, _mm256_permutevar8x32_ps(first, (__m256i)places),
                     _mm256_permutevar8x32_ps(second, (__m256i)places));
#else
    float both[2 * RL_LANES];
    rl_store(both, first), rl_store(both + RL_LANES, second);
    return rl_gather(both, places);
#endif
}

/* Every other float, of which `second` starts with the last of `first`. */
RL_INLINE rl_vec rl_even_lanes(rl_vec first, rl_vec second) {
    rl_vec even = first;
    RL_UNROLL for (int lane = 0; lane < RL_LANES; lane++)
        even[lane] = 2 * lane < RL_LANES ? first[2 * lane % RL_LANES] : second[(2 * lane + 1) % RL_LANES];
    return even;
}
