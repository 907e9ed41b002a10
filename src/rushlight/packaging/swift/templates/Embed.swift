import CMODEL

extension MODEL {
    /// The numbers in an embedding.
    public static let width = Int(NAME_WIDTH)

    /// A text that is longer than the model's context is cut.
    public func embed(_ text: String) throws -> [Float] {
        let given = try Texts([text])
        var view = NAME_text(text: given.all[0].start, bytes: given.all[0].bytes)
        var embedding = [Float](repeating: 0, count: Self.width)
        let status = try engine.withContext { context in
            try given.call(context, bytes: given.all[0].bytes) { NAME_embed(context, &view, 1, &embedding) }
        }
        try check(status, ofTokens)
        return embedding
    }

    /// The ids include the special tokens.
    public func embed(ids: [Int32]) throws -> [Float] {
        var embedding = [Float](repeating: 0, count: Self.width)
        try engine.call(ofTokens) { NAME_embed_ids($0, ids, ids.count, &embedding) }
        return embedding
    }
}
