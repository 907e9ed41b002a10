import CMODEL

extension MODEL {
    /// Every label, best first, for a text or a pair of texts.
    public func classify(_ text: String, _ second: String? = nil) throws -> [Label] {
        let given = try Texts([text, second].compactMap { $0 })
        let views = given.all.map { NAME_text(text: $0.start, bytes: $0.bytes) }
        let longest = views.reduce(0) { max($0, $1.bytes) }
        return try labels { context, found, count in
            let classify = { NAME_classify(context, views, views.count, found, count) }
            try check(given.call(context, bytes: longest, classify), ofTokens)
        }
    }

    /// Every label, best first. The ids include the special tokens, and their types are 0 unless given.
    public func classify(ids: [Int32], types: [Int32]? = nil) throws -> [Label] {
        let types = types ?? ids.map { _ in 0 }
        guard types.count == ids.count else {
            throw failure(.badSize, "there are \(ids.count) token ids and \(types.count) types")
        }
        return try labels { try check(NAME_classify_ids($0, ids, types, ids.count, $1, $2), ofTokens) }
    }
}
