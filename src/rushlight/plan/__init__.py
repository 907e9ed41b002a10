"""The Plan: a list of kernel calls, the buffers that they work on, and packed weights."""
