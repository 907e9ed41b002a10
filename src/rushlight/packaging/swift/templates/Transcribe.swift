import CMODEL

extension MODEL {
    /// The codes of the languages that can be chosen.
    public static let languages: [String] = [@languages@]

    /// A part of a transcript. Times are in seconds.
    public struct Segment: Sendable, Equatable {
        public let start: Float
        public let end: Float
        public let text: String
        public let language: String
    }

    /// The text of a sound, which is one channel at 16 kHz, from -1 to 1. `maxTokens` is for each window of sound.
    public func transcribe(
        _ samples: [Float], language: String? = nil, translate: Bool = false, maxTokens: Int? = nil
    ) throws -> String {
        try listen(samples, cOptions(language, translate, maxTokens, timestamps: false)).map { $0.text }.joined()
    }

    /// The same in segments, with their times.
    public func segments(
        _ samples: [Float], language: String? = nil, translate: Bool = false, maxTokens: Int? = nil
    ) throws -> [Segment] {
        try listen(samples, cOptions(language, translate, maxTokens, timestamps: true))
    }

    private func listen(_ samples: [Float], _ options: NAME_options) throws -> [Segment] {
        // The library reads the samples until the last segment.
        try samples.withUnsafeBufferPointer { sound in
            try engine.withContext { context in
                let status = NAME_transcribe(context, sound.baseAddress, sound.count, [options], nil, nil)
                try check(status, [.badValue: "the sound holds NaN or infinity"])
                var (segments, next) = ([Segment](), NAME_segment())
                while next.is_last == 0 {
                    try check(NAME_next(context, &next))
                    let code = withUnsafeBytes(of: next.language) { Array($0.prefix { $0 != 0 }) }
                    let (text, language) = (string(next.text, next.bytes), String(decoding: code, as: UTF8.self))
                    segments.append(Segment(start: next.start, end: next.end, text: text, language: language))
                }
                return segments.filter { !$0.text.isEmpty }
            }
        }
    }
}

private func cOptions(
    _ language: String?, _ translate: Bool, _ maxTokens: Int?, timestamps: Bool
) throws -> NAME_options {
    if let language, !MODEL.languages.contains(language) {
        throw failure(.badArgument, "the model has no language \(language): it has \(MODEL.languages)")
    }
    guard !translate || @translates@ else { throw failure(.badArgument, "the model cannot translate") }
    guard maxTokens ?? 1 > 0 else { throw failure(.badArgument, "maxTokens must be from 1 up") }
    var options = NAME_options()
    withUnsafeMutableBytes(of: &options.language) { $0.copyBytes(from: (language ?? @language@).utf8.prefix(7)) }
    options.timestamps = timestamps ? 1 : 0
    options.translates = translate ? 1 : 0
    options.max_tokens = UInt32(clamping: maxTokens ?? 0)
    return options
}
