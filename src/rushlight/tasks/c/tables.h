/* Reads the tables that a task keeps among the weights. tasks/tables.py writes them.
   A table is named by its offset in bytes from the first, and offset 0 stands for none. */

#define RL_PAGE_BITS 7
#define RL_NONE UINT32_MAX

/* Some bytes, which mostly are UTF-8. */
typedef struct {
    const uint8_t *bytes;
    rl_size count;
} rl_text;

RL_INLINE const uint32_t *rl_table(const uint8_t *tables, uint32_t offset) {
    return (const uint32_t *)(const void *)(tables + offset);
}

/* Its length comes first, and a zero last. */
RL_INLINE rl_text rl_table_text(const uint8_t *tables, uint32_t offset) {
    rl_text text = {tables + offset + 4, (rl_size)*rl_table(tables, offset)};
    return text;
}

/* A number for each character. The table has a count, the start of so many pages, and the pages.
   The last page also serves all that follow. */
RL_INLINE uint32_t rl_property(const uint32_t *table, uint32_t character) {
    uint32_t page = character >> RL_PAGE_BITS;
    return table[table[page < table[0] ? page + 1 : table[0]] + character % (1 << RL_PAGE_BITS)];
}

/* What two symbols join into. Pairs are sorted, after their count. */
typedef struct {
    uint32_t left, right, rank, joined;
} rl_pair;

RL_FUNCTION const rl_pair *rl_find_pair(const uint32_t *table, uint32_t left, uint32_t right) {
    const rl_pair *pair = (const rl_pair *)(table + 1);
    uint64_t wanted = (uint64_t)left << 32 | right;
    for (uint32_t count = table[0], half; (half = count / 2); count -= half) {
        pair += ((uint64_t)pair[half].left << 32 | pair[half].right) <= wanted ? half : 0;
    }
    return table[0] && pair->left == left && pair->right == right ? pair : NULL;
}

/* A trie's nodes lie breadth first, from the root. A node's children are sorted, and end where the next's start. */
typedef struct {
    uint32_t children_and_byte; /* the first child's place times 256, plus the byte that leads to this node */
    uint32_t value;             /* RL_NONE if no key ends here */
} rl_trie;

RL_INLINE const rl_trie *rl_child(const rl_trie *root, const rl_trie *node, uint8_t byte) {
    const rl_trie *child = root + (node->children_and_byte >> 8);
    rl_size count = root + (node[1].children_and_byte >> 8) - child;
    for (rl_size half; (half = count / 2); count -= half) {
        child += (uint8_t)child[half].children_and_byte <= byte ? half : 0;
    }
    return count && (uint8_t)child->children_and_byte == byte ? child : NULL;
}

RL_FUNCTION const rl_trie *rl_descend(const rl_trie *root, const rl_trie *node, rl_text text) {
    for (rl_size i = 0; node && i < text.count; i++) node = rl_child(root, node, text.bytes[i]);
    return node;
}

RL_INLINE uint32_t rl_value_at(const rl_trie *node) { return node ? node->value : RL_NONE; }

/* The length of the longest key that goes on from `node` with the start of the text, or 0. */
RL_FUNCTION rl_size rl_longest_key(const rl_trie *root, const rl_trie *node, rl_text text, uint32_t *value) {
    rl_size longest = 0;
    for (rl_size i = 0; node && i < text.count; i++) {
        node = rl_child(root, node, text.bytes[i]);
        if (rl_value_at(node) != RL_NONE) longest = i + 1, *value = node->value;
    }
    return longest;
}

/* A list has its count first. */
RL_FUNCTION int rl_is_listed(const uint32_t *list, int32_t id) {
    for (uint32_t i = 1; i <= list[0]; i++) {
        if (list[i] == (uint32_t)id) return 1;
    }
    return 0;
}
