/* The methods of Native.java. They trust their arguments, which the class has checked. */
@header@
@jni@
@linux@
@pool@

#define RL_NATIVE(method, ...) Java_@mangled@_00024Native_##method(JNIEnv *env, jobject type, ##__VA_ARGS__)

/* An address is a long in Java, on any processor. */
#define RL_AT(type, address) ((type *)(uintptr_t)(address))

typedef struct {
    @name@_context context;
    _Alignas(64) rushlight_pool pool;
    _Alignas(64) char memory[]; /* the context's, and then that of each further thread */
} rl_session;

int32_t RL_NATIVE(wordBytes) { return sizeof(size_t); }

int64_t RL_NATIVE(allocate, int64_t bytes) { return (uint64_t)bytes > SIZE_MAX ? 0 : (uintptr_t)rl_map((size_t)bytes); }

void RL_NATIVE(release, int64_t address, int64_t bytes) { rl_unmap(RL_AT(void, address), (size_t)bytes); }

jobject RL_NATIVE(wrap, int64_t address, int32_t bytes) {
    return (*env)->NewDirectByteBuffer(env, RL_AT(void, address), bytes);
}

int64_t RL_NATIVE(address, jobject buffer) { return (uintptr_t)(*env)->GetDirectBufferAddress(env, buffer); }

int64_t RL_NATIVE(sessionBytes, int32_t threads) {
    return (int64_t)sizeof(rl_session) + @name@_MEMORY_BYTES + (int64_t)(threads - 1) * @name@_THREAD_BYTES;
}

int32_t RL_NATIVE(init, int64_t address, int64_t weights, int64_t weights_bytes, int32_t threads) {
    rl_session *session = RL_AT(rl_session, address);
    int status = @name@_init(&session->context, RL_AT(void, weights), (size_t)weights_bytes, session->memory,
                             @name@_MEMORY_BYTES);
    if (status) return status;
    return @name@_use_threads(&session->context, (size_t)threads, rushlight_pool_for, &session->pool,
                              session->memory + @name@_MEMORY_BYTES, (size_t)(threads - 1) * @name@_THREAD_BYTES);
}

uint8_t RL_NATIVE(takesInstructions) {
    // if instructions
    return 1;
    // end
    return 0;
}

void RL_NATIVE(useInstructions, int64_t session, int32_t instructions) {
    // if instructions
    @name@_use_instructions(&RL_AT(rl_session, session)->context, (unsigned)instructions);
    // end
}

void RL_NATIVE(help, int64_t session) { rushlight_pool_help(&RL_AT(rl_session, session)->pool); }

void RL_NATIVE(stopHelpers, int64_t session) { rushlight_pool_destroy(&RL_AT(rl_session, session)->pool); }

/* Each word becomes the size, the pointer or the seed that the header asks for. */
#pragma clang diagnostic ignored "-Wint-conversion"
int32_t RL_NATIVE(call, int64_t session, int32_t function, int64_t arguments) {
    @name@_context *context = &RL_AT(rl_session, session)->context;
    const int64_t *words = RL_AT(int64_t, arguments);
    switch (function) {
@cases@
    }
    return @name@_BAD_ARGUMENT;
}
