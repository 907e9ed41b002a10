"""The numbers of the C API. They are spelled out so that a wheel needs no C header, and a test compares the two."""

BAD_MODEL, BAD_MEMORY, BAD_CPU, BAD_SIZE, BAD_INDEX, BAD_DIVISOR, BAD_CALL, BAD_VALUE, BAD_KERNEL = range(2, 11)
ALIGNMENT = 64  # a cache line, which the library aligns its memory to
CONTEXT_BYTES = 256  # more than any context takes
MOST_THREADS = 1024
INSTRUCTIONS = {"dotprod": 1, "i8mm": 2}  # that NAME_use_instructions takes

STATUSES = {
    BAD_MODEL: "the weights are not this library's, or the model file is damaged",
    BAD_MEMORY: "the manifest is not this library's",
    BAD_SIZE: "a dynamic size is outside its range",
    BAD_INDEX: "an index is out of range",
    BAD_DIVISOR: "an integer was divided by zero",
    BAD_CALL: "a bound C function reported a failure",
    BAD_VALUE: (
        "the data fails one of the model's checks, gives a size outside its range, or has a NaN where int8 is needed"
    ),
}


def describe_status(status: int) -> str:
    return STATUSES.get(status, f"the library returned status {status}")
