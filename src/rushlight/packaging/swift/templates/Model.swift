import CMODEL
import Foundation

/// A model compiled by rushlight. Any thread may call it, and calls take turns. To run several at once, make several
/// instances: they share the memory of the weights.
public final class MODEL: @unchecked Sendable {
    let engine: Engine

    /// A call uses up to `threads` threads, and gives the same bits for any number.
    public init(threads: Int = 1) throws {
        engine = try Engine(weights: @own_weights@, threads: threads)
    }

    /// Takes the weights from a file, such as one that the app downloaded. The file must not change while it is in use.
    /// Verifying reads all of it, and finds any damage. Without that, only its size and its header are checked.
    public init(weights: URL, threads: Int = 1, verify: Bool = true) throws {
        let mapped = try Engine.map(weights)
        if verify { try check(NAME_verify_weights(mapped.bytes, mapped.length)) }
        engine = try Engine(weights: mapped, threads: threads)
    }

    /// Starts the model's noise again from this seed. A new model has the seed 0.
    public func seed(_ seed: UInt64 = .random(in: .min ... .max)) throws {
        try engine.call { NAME_seed($0, seed) }
    }

    /// Puts the model's state, if it has any, back as it was at first.
    public func reset() throws {
        try engine.call { NAME_reset($0) }
    }

    /// What the model throws.
    public struct Failure: LocalizedError, CustomStringConvertible {
        public let status: Status
        public let description: String
        public var errorDescription: String? { description }
    }

    /// The statuses of the C library.
    public enum Status: Int32, Sendable {
        case badArgument = 1, badWeights, badMemory, badCPU, badSize, badIndex, badDivisor, badCall, badValue
    }
}
