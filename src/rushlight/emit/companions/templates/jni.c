/* The native half of Example.java. It needs no header from the NDK or the JDK. In this folder:

       python -m ziglang cc -target @zig_target@ -shared -nostdlib -O2 -s -Wl,-z,max-page-size=16384 \
           example-jni.c lib@name@.a -o lib@name@_jni.so

   Put the result in the app's jniLibs. For a class in a package, the names below become Java_com_company_Example_...
   `rushlight package --as aar` writes a whole class and its libraries for you.
   Each build writes this file again, so make your changes in a copy. */
#include "@name@.h"

@jni@
/* Null, which the library refuses, for a buffer that is not direct or is too small. */
static void *address_of(JNIEnv *env, jobject buffer, int64_t bytes) {
    if (!buffer || (*env)->GetDirectBufferCapacity(env, buffer) < bytes) return NULL;
    return (*env)->GetDirectBufferAddress(env, buffer);
}

int64_t Java_Example_contextBytes(void) { return sizeof(@name@_context); }

int64_t Java_Example_memoryBytes(void) { return @name@_MEMORY_BYTES; }

int32_t Java_Example_init(JNIEnv *env, jobject type, jobject context, jobject weights, jobject memory) {
    (void)type;
    return @name@_init(
        address_of(env, context, sizeof(@name@_context)),
        address_of(env, weights, @name@_WEIGHTS_BYTES), @name@_WEIGHTS_BYTES,
        address_of(env, memory, @name@_MEMORY_BYTES), @name@_MEMORY_BYTES);
}
@use_instructions@@size_operators@
/* Each buffer must have room for its tensor at these sizes, or for the most that the data can give. */
int32_t Java_Example_run(JNIEnv *env, jobject type, jobject context@parameters@) {
    (void)type;@range_checks@
    return @name@_@entry@(
        address_of(env, context, sizeof(@name@_context))@arguments@);
}
