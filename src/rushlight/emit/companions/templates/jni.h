/* The functions of JNI that are used here, at their places in the table that its specification fixes. */
typedef void *jobject;
typedef const struct jni_functions *JNIEnv;
struct jni_functions {
    void *others[229];
    jobject (*NewDirectByteBuffer)(JNIEnv *, void *, int64_t);
    void *(*GetDirectBufferAddress)(JNIEnv *, jobject);
    int64_t (*GetDirectBufferCapacity)(JNIEnv *, jobject);
};
