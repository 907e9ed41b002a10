/* A model file is 64-bit little-endian words. docs/formats.md describes it. Enumerations only ever grow at their end.

   A field that holds a list or a text is the index of a word. That word counts the items or bytes which follow it.
   A field that holds an operand is twice a number, or twice the index of a variable plus one. */
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a little-endian target");

#define RL_MAGIC 0x444f4d4c48535552 /* RUSHLMOD */
#define RL_VERSION 1

typedef struct {
    int64_t magic, version, bytes, workspace_bytes, variables, most_arguments;
    int64_t entries, description; /* The description is for tools. */
} rl_header;

typedef struct {
    int64_t name, inputs, outputs, statements;
} rl_entry;

typedef struct {
    int64_t name, dtype, most_bytes, axes;
} rl_port;

typedef struct {
    int64_t most, size; /* An output's size is an operand. */
} rl_axis;

/* Where an argument points. The inputs and then the outputs are RL_IN_TENSOR and those after it. */
enum rl_place { RL_NUMBER, RL_RECIPE, RL_IN_FILE, RL_IN_WORKSPACE, RL_IN_TENSOR };

typedef struct {
    int64_t place, value; /* an operand: the number, the index of the recipe, or an offset in bytes */
} rl_argument;

enum rl_statement_kind {
    RL_STEP,     /* kernel a, its name's CRC-32, of backend b does c work on the arguments d, for the operator e */
    RL_JUMP,     /* to statement a, if b is 0 */
    RL_REQUIRE,  /* b <= a <= c, or the run fails: on a size if d is 1, else on a value */
    RL_ROOM,     /* tensor a has b bytes, or the run fails */
    RL_AXIS,     /* variable a = the size of input b along axis c */
    RL_ELEMENT,  /* variable a = the integer of dtype d in place b, at the offset c */
    RL_ADD,      /* variable a = b + c, and so on */
    RL_MULTIPLY,
    RL_FLOOR_DIVIDE,
    RL_MODULO,
    RL_LEAST,
    RL_MOST
};

typedef struct {
    int64_t kind, a, b, c, d, e;
} rl_statement;

/* A loop's or an activation's instructions: those ahead of a reduction, those for each term, and those after it. */
typedef struct {
    int64_t registers, first, each, last;
} rl_recipe_record;

/* An operation of arithmetic has this number plus the CRC-32 of its name. The others follow. */
#define RL_ARITHMETIC 256

enum rl_operation {
    RL_LITERAL,  /* the bits in `number` */
    RL_SPLAT,    /* the first lane of a */
    RL_POSITION, /* the access `number` itself */
    RL_LOAD,     /* from the access `number` */
    RL_LOAD_AT,  /* the same, further on by the first lane of b */
    RL_GATHER,   /* the same, further on by each lane of b */
    RL_STORE,    /* a, likewise */
    RL_STORE_AT,
    RL_SCATTER,
    RL_REDUCE_SUM, /* takes a into the target; b has the best index, and c the result so far in each lane */
    RL_REDUCE_PROD,
    RL_REDUCE_MAX,
    RL_REDUCE_MIN,
    RL_REDUCE_ARGMAX,
    RL_REDUCE_ARGMIN,
    RL_SUM_ROWS /* adds to the target the adjacent floats of the access `number`, all along the last axis */
};

typedef struct {
    int64_t code, is_single, target, a, b, c, number; /* A single one computes only the first lane. */
} rl_instruction;

RL_INLINE int64_t rl_operation_of(int64_t code) { return code >> 8; }
RL_INLINE int64_t rl_dtype_of(int64_t code) { return code >> 4 & 15; }
RL_INLINE int64_t rl_operand_dtype_of(int64_t code) { return code & 15; } /* of the last operand */
