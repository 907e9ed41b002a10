/* Fills each lane from a place of its own. */

RL_INLINE rl_vec rl_gather(const float *from, rl_ints places) {
    rl_vec found = rl_splat(0);
    RL_UNROLL for (int lane = 0; lane < RL_LANES; lane++) found[lane] = from[places[lane]];
    return found;
}

/* The floats at those places, and the ones after them. */
RL_INLINE void rl_gather_pairs(rl_vec *first, rl_vec *second, const float *from, const rl_ints *places) {
#if RL_COMPACT
    *first = rl_gather(from, *places), *second = rl_gather(from + 1, *places);
#else
    typedef double pairs __attribute__((vector_size(sizeof(rl_vec))));
    pairs halves[2] = {{0}, {0}};
    RL_UNROLL for (int lane = 0; lane < RL_LANES; lane++) {
        double pair;
        __builtin_memcpy(&pair, from + (*places)[lane], sizeof pair);
        halves[lane / 2 % 2][lane / 4 * 2 + lane % 2] = pair;
    }
    rl_vec low = rl_as_computed((rl_vec)halves[0]), high = rl_as_computed((rl_vec)halves[1]), even = low, odd = low;
    RL_UNROLL for (int lane = 0; lane < RL_LANES; lane++) {
        int place = lane / 4 * 4 + lane % 2 * 2;
        even[lane] = (lane & 2 ? high : low)[place], odd[lane] = (lane & 2 ? high : low)[place + 1];
    }
    *first = even, *second = odd;
#endif
}

RL_INLINE rl_vec rl_permute(rl_vec x, rl_ints places) {
#if defined(RL_AVX512)
    return _mm512_permutexvar_ps((__m512i)places, x);
#elif defined(RL_AVX2)
    return _mm256_permutevar8x32_ps(x, (__m256i)places);
#else
    float lanes[RL_LANES];
    rl_store(lanes, x);
    return rl_gather(lanes, places);
#endif
}

/* The places count through the lanes of `first` and then those of `second`. */
RL_INLINE rl_vec rl_look_up_lanes(rl_vec first, rl_vec second, rl_ints places) {
#if defined(RL_AVX512)
    return _mm512_permutex2var_ps(first, (__m512i)places, second);
#elif defined(RL_AVX2)
    return rl_select(places < RL_LANES, rl_permute(first, places), rl_permute(second, places));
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

/* The lanes of both in turns, of which this is the first `half` or the second. */
RL_INLINE rl_vec rl_zip_lanes(rl_vec even, rl_vec odd, int half) {
    rl_vec both = even;
    RL_UNROLL for (int lane = 0; lane < RL_LANES; lane++) {
        int place = half * RL_LANES + lane;
        both[lane] = place % 2 ? odd[place / 2] : even[place / 2];
    }
    return both;
}
