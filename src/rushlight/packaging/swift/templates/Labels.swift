import CMODEL

extension MODEL {
    public struct Label: Sendable, Equatable {
        public let name: String
        public let index: Int
        public let score: Float
        public let logit: Float
    }

    /// `classify` gets room for all of the labels, and their number.
    func labels(_ classify: (Context, UnsafeMutablePointer<NAME_label>, Int) throws -> Void) throws -> [Label] {
        var found = [NAME_label](repeating: NAME_label(), count: Int(NAME_LABELS))
        return try engine.withContext { context in
            try classify(context, &found, Int(NAME_LABELS))
            return found.map {
                Label(name: String(cString: $0.name), index: Int($0.index), score: $0.score, logit: $0.logit)
            }
        }
    }
}
