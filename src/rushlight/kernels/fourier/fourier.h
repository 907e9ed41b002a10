/* The discrete Fourier transform of rows, by Stockham's algorithm, for a length whose prime factors are small.

   A block of rows is turned on its side, as [element][row], so that vectors run across rows. Each pass makes the runs
   that share a twiddle factor longer, so a lone row fills the lanes too after the first two.
   A unit of work is `block` rows. */
#define RL_LARGEST_RADIX 47

/* Real and imaginary parts lie apart. x is [outer][rows][given], and counts as zero from there to `length`.
   y is [outer][rows][kept]. Either imaginary part may be null. */
typedef struct {
    const float *x_real, *x_imag;
    float *y_real, *y_imag, *scratch;
    rl_size rows, block, length, given, kept;
    rl_size x_outer, x_row, x_step, y_outer, y_row, y_step;
    rl_size is_inverse, is_hermitian; /* A Hermitian row's second half is its first, conjugated and reversed. */
} rl_transform;

/* The scratch holds 4 * length * block floats. */
typedef struct {
    rl_transform transform;
    const float *turns; /* the real parts of exp(-2 pi i k / length), then the imaginary parts */
} rl_f32_fourier_args;

typedef struct {
    float *real, *imag;
} rl_complexes;

/* The shape of one pass: it reads [radix][groups][run] and writes [groups][radix][run]. */
typedef struct {
    const float *cosines, *sines;
    rl_size radix, groups, run, turn; /* `turn` entries of the table make one twiddle step */
} rl_pass;

RL_INLINE void rl_store_turned(const rl_complexes *to, rl_size at, rl_vec real, rl_vec imag, float cosine, float sine,
                               rl_size lanes) {
    rl_store_part(to->real + at, rl_fma(real, rl_splat(cosine), imag * -sine), lanes);
    rl_store_part(to->imag + at, rl_fma(real, rl_splat(sine), imag * cosine), lanes);
}

RL_INLINE void rl_store_output(const rl_pass *p, const rl_complexes *y, rl_size group, rl_size k, rl_size i,
                               rl_vec real, rl_vec imag, rl_size lanes) {
    rl_size turn = group * k * p->turn;
    rl_store_turned(y, (group * p->radix + k) * p->run + i, real, imag, p->cosines[turn], p->sines[turn], lanes);
}

RL_INLINE void rl_radix_4(const rl_pass *p, const rl_complexes *x, const rl_complexes *y, rl_size group, rl_size i,
                          rl_size lanes) {
    rl_vec re[4], im[4];
    RL_UNROLL for (int j = 0; j < 4; j++) {
        rl_size at = (j * p->groups + group) * p->run + i;
        re[j] = rl_load_part(x->real + at, lanes), im[j] = rl_load_part(x->imag + at, lanes);
    }
    RL_UNROLL for (int k = 0; k < 4; k++) {
        rl_vec even_re = k % 2 ? re[0] - re[2] : re[0] + re[2], odd_re = k % 2 ? im[1] - im[3] : re[1] + re[3];
        rl_vec even_im = k % 2 ? im[0] - im[2] : im[0] + im[2], odd_im = k % 2 ? re[3] - re[1] : im[1] + im[3];
        rl_vec real = k < 2 ? even_re + odd_re : even_re - odd_re, imag = k < 2 ? even_im + odd_im : even_im - odd_im;
        rl_store_output(p, y, group, k, i, real, imag, lanes);
    }
}

/* Outputs k and radix - k use conjugate roots, so they share their products. */
RL_INLINE void rl_any_radix(const rl_pass *p, const rl_complexes *x, const rl_complexes *y, rl_size group, rl_size i,
                            rl_size lanes) {
    rl_size radix = p->radix, root = p->groups * p->turn, length = radix * root, apart = p->groups * p->run;
    for (rl_size k = 0; 2 * k <= radix; k++) {
        rl_size at = group * p->run + i;
        rl_vec re_cos = rl_load_part(x->real + at, lanes), re_sin = rl_splat(0);
        rl_vec im_cos = rl_load_part(x->imag + at, lanes), im_sin = rl_splat(0);
        for (rl_size j = 1, turn = 0; j < radix; j++) {
            at += apart, turn += k * root, turn -= turn < length ? 0 : length;
            rl_vec re = rl_load_part(x->real + at, lanes), cosine = rl_splat(p->cosines[turn]);
            rl_vec im = rl_load_part(x->imag + at, lanes), sine = rl_splat(p->sines[turn]);
            re_cos = rl_fma(re, cosine, re_cos), re_sin = rl_fma(re, sine, re_sin);
            im_cos = rl_fma(im, cosine, im_cos), im_sin = rl_fma(im, sine, im_sin);
        }
        rl_store_output(p, y, group, k, i, re_cos - im_sin, im_cos + re_sin, lanes);
        if (k && 2 * k < radix) rl_store_output(p, y, group, radix - k, i, re_cos + im_sin, im_cos - re_sin, lanes);
    }
}

/* Transforms z[length][rows]. It may trade places with `spare`, which is as large. */
RL_FUNCTION void rl_fourier_passes(rl_complexes *z, rl_complexes *spare, const float *turns, rl_size length,
                                   rl_size rows) {
    rl_complexes x = {z->real, z->imag}, y = {spare->real, spare->imag};
    for (rl_size left = length, done = 1; left > 1;) {
        rl_size radix = left % 4 ? 2 : 4;
        while (left % radix) radix++;
        const rl_pass p = {turns, turns + length, radix, left / radix, rows * done, done};
        for (rl_size group = 0; group < p.groups; group++) {
            for (rl_size i = 0; i < p.run; i += RL_LANES) {
                if (radix == 4) rl_radix_4(&p, &x, &y, group, i, rl_least(p.run - i, RL_LANES));
                else rl_any_radix(&p, &x, &y, group, i, rl_least(p.run - i, RL_LANES));
            }
        }
        rl_complexes written = y;
        y = x, x = written, left = p.groups, done *= radix;
    }
    *z = x, *spare = y;
}

RL_FUNCTION void rl_clear_floats(float *to, rl_size count) {
    for (rl_size i = 0; i < count; i += RL_LANES) rl_store_part(to + i, rl_splat(0), rl_least(count - i, RL_LANES));
}

/* to[count][rows] = sign * from[count][rows], where each has its own steps. */
RL_FUNCTION void rl_move_rows(float *to, rl_size to_step, rl_size to_row, const float *from, rl_size from_step,
                              rl_size from_row, rl_size count, rl_size rows, float sign) {
    int are_adjacent = to_row == 1 && from_row == 1 && rows > 1;
    for (rl_size row = 0; row < rows; row += are_adjacent ? RL_LANES : 1) {
        float *y = to + row * to_row;
        const float *x = from + row * from_row;
        rl_size lanes = rl_least(rows - row, RL_LANES);
        if (are_adjacent) {
            for (rl_size i = 0; i < count; i++) {
                rl_store_part(y + i * to_step, rl_load_part(x + i * from_step, lanes) * sign, lanes);
            }
        } else {
            for (rl_size i = 0; i < count; i++) y[i * to_step] = x[i * from_step] * sign;
        }
    }
}

/* Reads a unit of work into z[size][rows], and returns `rows`. An inverse transform conjugates before and after. */
RL_INLINE rl_size rl_read_block(const rl_transform *t, rl_size unit, const rl_complexes *z, rl_size size) {
    rl_size blocks = rl_blocks(t->rows, t->block), first = unit % blocks * t->block;
    rl_size rows = rl_least(t->block, t->rows - first), at = unit / blocks * t->x_outer + first * t->x_row;
    rl_size given = rl_least(t->given, t->is_hermitian ? t->length / 2 + 1 : t->length);
    rl_size mirrored = t->is_hermitian ? rl_least(given - 1, (t->length - 1) / 2) : 0;
    for (int part = 0; part < 2; part++) {
        const float *x = part ? t->x_imag : t->x_real;
        float *to = part ? z->imag : z->real, sign = part && t->is_inverse ? -1.0f : 1.0f;
        rl_size filled = x ? given : 0;
        rl_clear_floats(to + filled * rows, (size - filled) * rows);
        if (filled) rl_move_rows(to, rows, 1, x + at, t->x_step, t->x_row, given, rows, sign);
        if (mirrored <= 0) continue;
        rl_move_rows(to + (t->length - 1) * rows, -rows, 1, to + rows, rows, 1, mirrored, rows, part ? -1.0f : 1.0f);
    }
    return rows;
}

RL_INLINE void rl_write_block(const rl_transform *t, rl_size unit, const rl_complexes *z, rl_size rows) {
    rl_size blocks = rl_blocks(t->rows, t->block);
    rl_size at = unit / blocks * t->y_outer + unit % blocks * t->block * t->y_row;
    rl_move_rows(t->y_real + at, t->y_step, t->y_row, z->real, rows, 1, t->kept, rows, 1);
    if (!t->y_imag) return;
    /* Where a real row's transform is real, rounding must not decide between angles of pi and -pi. */
    for (rl_size k = 0; !t->x_imag && k < t->length; k += t->length % 2 ? t->length : t->length / 2) {
        rl_clear_floats(z->imag + k * rows, rows);
    }
    rl_move_rows(t->y_imag + at, t->y_step, t->y_row, z->imag, rows, 1, t->kept, rows, t->is_inverse ? -1.0f : 1.0f);
}

RL_FUNCTION void rl_f32_fourier(const rl_f32_fourier_args *a, rl_size begin, rl_size end) {
    RL_ASSERT(a->transform.block > 0 && a->transform.length > 0 && a->transform.kept <= a->transform.length);
    const rl_transform *t = &a->transform;
    rl_size plane = t->length * t->block;
    rl_complexes z = {t->scratch, t->scratch + plane}, spare = {t->scratch + 2 * plane, t->scratch + 3 * plane};
    for (rl_size unit = begin; unit < end; unit++) {
        rl_size rows = rl_read_block(t, unit, &z, t->length);
        rl_fourier_passes(&z, &spare, a->turns, t->length, rows);
        rl_write_block(t, unit, &z, rows);
    }
}
