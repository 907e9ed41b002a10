/* The Fourier transform of any length, which need not be known before run time.

   A length with a large prime factor goes by Bluestein's identity, jk = (j^2 + k^2 - (k - j)^2) / 2. It makes the
   transform a convolution with a chirp, which transforms of a power of two compute. A unit of work is `block` rows. */
#include "kernels/fourier/fourier.h"
#include "kernels/math/trig.h"

/* The scratch holds (6 + 4 * block) * size floats, where `size` is the first power of two from 2 * length on. */
typedef struct {
    rl_transform transform;
} rl_f32_chirp_args;

/* z[k] = exp(-2 pi i k / period), or with k squared. The phase is reduced while it is still an integer. */
RL_FUNCTION void rl_fill_turns(const rl_complexes *z, rl_size count, rl_size period, int is_squared) {
    for (rl_size k = 0, phase = 0; k < count; k++) {
        z->real[k] = (float)(2 * phase > period ? period - phase : -phase) / (float)period;
        phase += is_squared ? 2 * k + 1 : 1, phase -= phase < period ? 0 : period;
    }
    for (rl_size k = 0; k < count; k += RL_LANES) {
        rl_size lanes = rl_least(count - k, RL_LANES);
        rl_vec angle = rl_load_part(z->real + k, lanes) * 6.28318531f;
        rl_store_part(z->real + k, rl_cos(angle), lanes), rl_store_part(z->imag + k, rl_sin(angle), lanes);
    }
}

/* z[count][rows] *= factors[count] */
RL_FUNCTION void rl_turn_rows(const rl_complexes *z, const rl_complexes *factors, rl_size count, rl_size rows) {
    for (rl_size row = 0; row < rows; row += RL_LANES) {
        rl_size lanes = rl_least(rows - row, RL_LANES);
        for (rl_size k = 0, at = row; k < count && rows > 1; k++, at += rows) {
            rl_vec real = rl_load_part(z->real + at, lanes), imag = rl_load_part(z->imag + at, lanes);
            rl_store_turned(z, at, real, imag, factors->real[k], factors->imag[k], lanes);
        }
    }
    for (rl_size k = 0; k < count && rows == 1; k += RL_LANES) {
        rl_size lanes = rl_least(count - k, RL_LANES);
        rl_vec real = rl_load_part(z->real + k, lanes), cosine = rl_load_part(factors->real + k, lanes);
        rl_vec imag = rl_load_part(z->imag + k, lanes), sine = rl_load_part(factors->imag + k, lanes);
        rl_store_part(z->real + k, real * cosine - imag * sine, lanes);
        rl_store_part(z->imag + k, real * sine + imag * cosine, lanes);
    }
}

/* The transform of the conjugate chirp, wrapped around and divided by `size`. */
RL_INLINE void rl_chirp_filter(const rl_complexes *filter, const rl_complexes *chirp, rl_complexes *z,
                               rl_complexes *spare, const float *turns, rl_size length, rl_size size) {
    for (int part = 0; part < 2; part++) {
        float *to = part ? z->imag : z->real;
        rl_clear_floats(to, size);
        rl_move_rows(to, 1, 0, part ? chirp->imag : chirp->real, 1, 0, length, 1, part ? -1.0f : 1.0f);
        rl_move_rows(to + size - 1, -1, 0, to + 1, 1, 0, length - 1, 1, 1);
    }
    rl_fourier_passes(z, spare, turns, size, 1);
    rl_move_rows(filter->real, 1, 0, z->real, 1, 0, size, 1, 1 / (float)size);
    rl_move_rows(filter->imag, 1, 0, z->imag, 1, 0, size, 1, 1 / (float)size);
}

RL_INLINE void rl_swap_parts(rl_complexes *z) {
    float *real = z->real;
    z->real = z->imag, z->imag = real;
}

RL_FUNCTION void rl_f32_chirp(const rl_f32_chirp_args *a, rl_size begin, rl_size end) {
    RL_ASSERT(a->transform.block > 0 && a->transform.length > 0 && a->transform.kept <= a->transform.length);
    const rl_transform *t = &a->transform;
    rl_size length = t->length, rough = length, size = 1;
    for (rl_size factor = 2; factor <= RL_LARGEST_RADIX; factor++) {
        while (rough % factor == 0) rough /= factor;
    }
    if (rough == 1) size = length;
    while (rough > 1 && size < 2 * length) size *= 2;

    float *tables = t->scratch, *planes = tables + 6 * size;
    rl_size plane = size * t->block;
    rl_complexes turns = {tables, tables + size}, chirp = {tables + 2 * size, tables + 3 * size};
    rl_complexes filter = {tables + 4 * size, tables + 5 * size};
    rl_complexes z = {planes, planes + plane}, spare = {planes + 2 * plane, planes + 3 * plane};
    rl_fill_turns(&turns, size, size, 0);
    if (rough > 1) {
        rl_fill_turns(&chirp, length, 2 * length, 1);
        rl_chirp_filter(&filter, &chirp, &z, &spare, tables, length, size);
    }
    for (rl_size unit = begin; unit < end; unit++) {
        rl_size rows = rl_read_block(t, unit, &z, size);
        if (rough > 1) rl_turn_rows(&z, &chirp, length, rows);
        rl_fourier_passes(&z, &spare, tables, size, rows);
        if (rough > 1) {
            rl_turn_rows(&z, &filter, size, rows);
            rl_swap_parts(&z); /* Between two such swaps, a transform is the inverse one. */
            rl_fourier_passes(&z, &spare, tables, size, rows);
            rl_swap_parts(&z);
            rl_turn_rows(&z, &chirp, length, rows);
        }
        rl_write_block(t, unit, &z, rows);
    }
}
