int32_t Java_Example_useInstructions(JNIEnv *env, jobject type, jobject context, int32_t instructions) {
    (void)type;
    return @name@_use_instructions(address_of(env, context, sizeof(@name@_context)), (unsigned)instructions);
}
