import CMODEL

extension MODEL {
    /// What is nil is the repository's. A `topK` or `topP` turns sampling on. With no seed, each answer draws one.
    public struct Sampling: Sendable {
        public var maxTokens: Int?
        /// From 0, which takes the likeliest token.
        public var temperature: Float?
        /// 0 is no limit.
        public var topK: Int?
        /// Above 0, up to 1.
        public var topP: Float?
        /// Above 0, and 1 is none.
        public var repetitionPenalty: Float?
        public var seed: UInt64?
        /// Up to 8, beside the repository's.
        public var stopTokens: [Int32]

        public init(
            maxTokens: Int? = nil, temperature: Float? = nil, topK: Int? = nil, topP: Float? = nil,
            repetitionPenalty: Float? = nil, seed: UInt64? = nil, stopTokens: [Int32] = []
        ) {
            (self.maxTokens, self.temperature, self.topK, self.topP) = (maxTokens, temperature, topK, topP)
            (self.repetitionPenalty, self.seed, self.stopTokens) = (repetitionPenalty, seed, stopTokens)
        }
    }

    /// One token of an answer, and the text that it completes, which may be empty.
    public struct Piece: Sendable {
        public let token: Int32
        public let text: String
    }

    public struct Answer: Sendable {
        public let text: String
        public let tokens: [Int32]
        public let finish: Finish
    }

    public enum Finish: Int32, Sendable {
        case stopToken = 1, maxTokens, fullContext
    }

    public struct Message: Sendable {
        public enum Role: Int32, Sendable { case system, user, assistant }
        public var role: Role
        public var text: String
        public init(_ role: Role, _ text: String) { (self.role, self.text) = (role, text) }
    }

    /// Answers a whole conversation. `onPiece` gets each piece as it comes, and may throw to stop the answer.
    @discardableResult
    public func chat(
        _ messages: [Message], _ sampling: Sampling = Sampling(), onPiece: (Piece) throws -> Void = { _ in }
    ) throws -> Answer {
        let given = try Texts(messages.map { $0.text })
        let views = zip(messages, given.all).map {
            NAME_message(role: $0.role.rawValue, text: $1.start, bytes: $1.bytes)
        }
        let bytes = views.reduce(@chat_bytes@) { $0 + $1.bytes + @chat_bytes@ }
        return try answer(sampling, onPiece) { context, options in
            let status = try given.call(context, bytes: bytes) {
                NAME_chat(context, views, views.count, options, nil, nil)
            }
            guard status == Status.badValue.rawValue else { return status }
            throw failure(.badValue, "the chat template does not take these messages")
        }
    }

    /// Goes on from a text or, for a model with an encoder, answers it. `onPiece` gets each piece as it comes, and may
    /// throw to stop the answer.
    @discardableResult
    public func generate(
        _ prompt: String, _ sampling: Sampling = Sampling(), onPiece: (Piece) throws -> Void = { _ in }
    ) throws -> Answer {
        let given = try Texts([prompt])
        let (start, bytes) = given.all[0]
        return try answer(sampling, onPiece) { context, options in
            try given.call(context, bytes: bytes) { NAME_generate(context, start, bytes, options, nil, nil) }
        }
    }

    /// Goes on from token ids. `onPiece` gets each piece as it comes, and may throw to stop the answer.
    @discardableResult
    public func generate(
        ids: [Int32], _ sampling: Sampling = Sampling(), onPiece: (Piece) throws -> Void = { _ in }
    ) throws -> Answer {
        try answer(sampling, onPiece) { NAME_generate_ids($0, ids, ids.count, $1, nil, nil) }
    }

    private func answer(
        _ sampling: Sampling, _ onPiece: (Piece) throws -> Void,
        _ takePrompt: (Context, UnsafePointer<NAME_options>) throws -> Int32
    ) throws -> Answer {
        var options = try cOptions(sampling)
        return try engine.withContext { context in
            try check(takePrompt(context, &options), ofTokens)
            var (text, tokens, next) = ("", [Int32](), NAME_piece())
            while true {
                try check(NAME_next(context, &next))
                if next.token >= 0 {
                    let piece = Piece(token: next.token, text: string(next.text, next.bytes))
                    text += piece.text
                    tokens.append(piece.token)
                    try onPiece(piece)
                }
                guard let finish = Finish(rawValue: next.finish) else { continue }
                return Answer(text: text, tokens: tokens, finish: finish)
            }
        }
    }
}

private func cOptions(_ given: MODEL.Sampling) throws -> NAME_options {
    guard given.maxTokens ?? 0 >= 0, given.topK ?? 0 >= 0, given.stopTokens.count <= 8 else {
        throw failure(.badArgument, "maxTokens and topK cannot be negative, and there can be up to 8 stop tokens")
    }
    let usual: Float = @temperature@
    let isLimited = given.topK != nil || given.topP != nil
    var options = NAME_options()
    options.seed = given.seed ?? .random(in: .min ... .max)
    options.max_tokens = UInt32(clamping: given.maxTokens ?? @max_tokens@)
    options.top_k = UInt32(clamping: given.topK ?? @top_k@)
    options.temperature = given.temperature ?? (isLimited && usual.isZero ? 1 : usual)
    options.top_p = given.topP ?? @top_p@
    options.repetition_penalty = given.repetitionPenalty ?? @repetition_penalty@
    options.stop_count = UInt32(given.stopTokens.count)
    withUnsafeMutableBytes(of: &options.stop_tokens) { room in
        given.stopTokens.withUnsafeBytes { room.copyMemory(from: $0) }
    }
    return options
}
