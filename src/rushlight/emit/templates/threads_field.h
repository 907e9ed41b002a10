    struct {
        void (*parallel_for)(void *pool, size_t count, void (*task)(void *job, size_t index), void *job);
        void *pool;
        char *memory;
        size_t count, bytes;
    } threads;
