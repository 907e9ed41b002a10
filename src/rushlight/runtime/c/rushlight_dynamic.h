
/* What the application's kernel is asked to do. */
typedef struct {
    /* In place of one of the runtime's: its NAME_args struct, which is below, and how many units of work. */
    const void *arguments;
    size_t work;
    /* For a bound function: its tensors, then its numbers as tensors with no axis. Only outputs may be written.
       All lie within their buffers, but the file chose their number, dtypes and shapes, so check those. */
    const rushlight_tensor *inputs, *outputs;
    size_t input_count, output_count;
} rushlight_call;

/* `name` is one of the runtime's kernels, such as "rl_f32_matmul", or a function given to rushlight.bind.
   `run` returns rushlight_OK, or rushlight_BAD_KERNEL to leave this call to the runtime. Anything else is a failure. */
typedef struct {
    const char *name, *backend;
    int (*run)(void *user, const rushlight_call *call);
    void *user;
} rushlight_kernel;

/* From now on, this context tries these kernels first. The table must last until it is replaced. */
int rushlight_use_kernels(rushlight_context *context, const rushlight_kernel *kernels, size_t count);

/* The arguments of this runtime's kernels. Those of rl_f32_matmul are an rl_f32_matmul_args, and so on.
   They are part of the model file format, so they never change. rushlight.c has the kernels themselves.
   A kernel that takes a call must do all of its units of work. Only the runtime can apply an `activation` that is
   not 0, so leave such calls to it. */
