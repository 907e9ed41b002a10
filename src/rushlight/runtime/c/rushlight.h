/* A shared runtime made by rushlight. It runs the model files that `rushlight pack` makes for it, any number at once.
   It never allocates, prints or aborts, and keeps no global state. It trusts nothing in a model file. */
#ifndef RUSHLIGHT_H_INCLUDED
#define RUSHLIGHT_H_INCLUDED

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* What each function returns. */
enum {
    rushlight_OK = 0,
    rushlight_BAD_ARGUMENT = 1, /* a null pointer, a failed context, no such entry, or a wrong count or dtype */
    rushlight_BAD_MODEL = 2,    /* the file is cut short, damaged, or not aligned to 8 bytes */
    rushlight_BAD_MEMORY = 3,   /* the memory, or a tensor's, is null or too small */
    rushlight_BAD_CPU = 4,      /* this processor lacks instructions that the runtime was built for */
    rushlight_BAD_SIZE = 5,     /* an input has a shape that the model does not take */
    rushlight_BAD_INDEX = 6,    /* an index is out of range; the outputs hold nothing of use */
    rushlight_BAD_DIVISOR = 7,  /* an integer was divided by zero; the outputs hold nothing of use */
    rushlight_BAD_CALL = 8,     /* one of the application's kernels failed; the outputs hold nothing of use */
    rushlight_BAD_VALUE = 9,    /* the data fails one of the model's checks; the outputs hold nothing of use */
    rushlight_BAD_KERNEL = 10,  /* the model needs what this runtime leaves out: see rushlight_missing */
    rushlight_BAD_VERSION = 11  /* the file is in a format that this runtime does not know */
};

enum rushlight_dtype {
    rushlight_FLOAT32, rushlight_FLOAT64, rushlight_INT64, rushlight_INT32, rushlight_INT16,
    rushlight_INT8, rushlight_UINT8, rushlight_BOOL, rushlight_UINT16, rushlight_UINT32
};

enum { rushlight_MOST_AXES = 16 };

/* Dense and row-major. A bool is one byte, and a complex number is a last axis of two floats. */
typedef struct {
    void *data;
    size_t bytes; /* that `data` has room for */
    size_t dtype, rank, shape[rushlight_MOST_AXES];
} rushlight_tensor;

/* One loaded model. The caller owns it, and its fields are private. It serves one call at a time. */
typedef struct {${level}
    const void *file, *kernels;
    const char *missing;
    void *memory;
    size_t kernel_count, missing_backend;${threads}
} rushlight_context;

/* How much memory a model needs for its state and its work. The file sets this, so compare it with a limit. */
int rushlight_memory_bytes(const void *file, size_t file_bytes, size_t *memory_bytes);

/* Checks the processor and the file, and sets the initial state. The file is used in place, and is fastest aligned to
   64 bytes, as a mapped one is. Contexts may share it. It must not change, and with the memory must outlive them. */
int rushlight_init(rushlight_context *context, const void *file, size_t file_bytes, void *memory, size_t memory_bytes);

/* Gives the dtype, the largest shape and the bytes of one of an entry's tensors, and leaves `data` alone.
   Past the last tensor, it returns rushlight_BAD_ARGUMENT. `name` may be null. */
int rushlight_input(const rushlight_context *context, const char *entry, size_t number, rushlight_tensor *tensor,
                    const char **name);
int rushlight_output(const rushlight_context *context, const char *entry, size_t number, rushlight_tensor *tensor,
                     const char **name);

/* Runs an entry, such as "forward". Of each output it reads `data` and `bytes`, and writes the other fields.
   An output overlaps nothing else. */
int rushlight_run(rushlight_context *context, const char *entry, const rushlight_tensor *inputs, size_t input_count,
                  rushlight_tensor *outputs, size_t output_count);

/* Puts the model's state, if it has any, back as init left it. */
int rushlight_reset(rushlight_context *context);

/* After rushlight_BAD_KERNEL: the operator that could not be run, and the backend that it needs. */
int rushlight_missing(const rushlight_context *context, const char **operator_name, const char **backend);
${use_threads}${use_instructions}${dynamic}${verify}
#ifdef __cplusplus
}
#endif

#endif
