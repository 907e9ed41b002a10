/* ${name}: a model compiled by rushlight. It never allocates, prints or aborts, and keeps no global state. */
#ifndef ${name}_H_INCLUDED
#define ${name}_H_INCLUDED

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* The size of the weights, the memory that one context needs for its state and its work, and that of a further thread. */
#define ${name}_WEIGHTS_BYTES ((size_t)${weights_bytes})
#define ${name}_MEMORY_BYTES ((size_t)${memory_bytes})
#define ${name}_THREAD_BYTES ((size_t)${thread_bytes})

/* What each function returns. */
enum {
    ${name}_OK = 0,
    ${name}_BAD_ARGUMENT = 1, /* a null pointer, or a context whose init did not succeed */
    ${name}_BAD_WEIGHTS = 2,  /* cut short, another model's, of another format version, or not aligned to 4 bytes */
    ${name}_BAD_MEMORY = 3,   /* null, or smaller than ${name}_MEMORY_BYTES */
    ${name}_BAD_CPU = 4,      /* this processor lacks instructions that the library was built for */
    ${name}_BAD_SIZE = 5,     /* a dynamic size is outside its range */
    ${name}_BAD_INDEX = 6,    /* an index is out of range; the outputs hold nothing of use */
    ${name}_BAD_DIVISOR = 7,  /* an integer was divided by zero; the outputs hold nothing of use */
    ${name}_BAD_CALL = 8,     /* a bound C function returned other than 0; the outputs hold nothing of use */
    ${name}_BAD_VALUE = 9     /* the data fails one of the model's checks; the outputs hold nothing of use */
};

/* The caller owns it, and its fields are private. One context serves one call at a time. */
typedef struct {${level}
    const void *weights;
    void *memory;${threads}${task_fields}
} ${name}_context;

/* Checks the processor, the weights and the memory, and sets the initial state. Both must outlive the context. The
   weights are only read, so contexts may share them; they are fastest aligned to 64 bytes, as a mapped file is.${embedded} */
int ${name}_init(${name}_context *context, const void *weights, size_t weights_bytes, void *memory, size_t memory_bytes);
${task}
/* These run the model. Tensors are dense and row-major, a bool is one byte, and an output overlaps nothing else. */

${entries}

/* Puts the model's state, if it has any, back as init left it. A call that failed may have changed part of it. */
int ${name}_reset(${name}_context *context);
${seed}${use_threads}${use_instructions}${verify_weights}
#ifdef __cplusplus
}
#endif

#endif
