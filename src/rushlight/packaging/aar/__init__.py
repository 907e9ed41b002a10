"""An Android library: one Java class, a JNI library for each ABI, and the weights as an asset."""
