import CMODEL

/// What the statuses mean where tokens go in.
let ofTokens: [MODEL.Status: String] = [
    .badSize: "the input is empty, or has too many tokens: the library's context is \(NAME_MAX_TOKENS)",
    .badIndex: "a token id or type is out of range",
]
