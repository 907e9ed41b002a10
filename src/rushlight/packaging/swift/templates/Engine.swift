import CMODEL
import Foundation

typealias Context = UnsafeMutablePointer<NAME_context>

func failure(_ status: MODEL.Status, _ description: String) -> MODEL.Failure {
    MODEL.Failure(status: status, description: description)
}

private let reasons: [MODEL.Status: String] = [
    .badArgument: "an argument or option is out of range",
    .badWeights: "the weights are cut short, damaged or another model's",
    .badMemory: "there is too little memory",
    .badCPU: "this processor lacks instructions that the library was built for",
    .badSize: "a dynamic size is outside its range",
    .badIndex: "an index is out of range",
    .badDivisor: "an integer was divided by zero",
    .badCall: "a bound C function reported a failure",
    .badValue: "the data fails one of the model's checks",
]

/// `explained` has what a status means for this call, where that says more.
func check(_ code: Int32, _ explained: [MODEL.Status: String] = [:]) throws {
    guard code != 0 else { return }
    let status = MODEL.Status(rawValue: code) ?? .badCall
    throw failure(status, explained[status] ?? reasons[status] ?? "")
}

func string(_ start: UnsafePointer<CChar>?, _ bytes: Int) -> String {
    String(decoding: UnsafeRawBufferPointer(start: start, count: bytes), as: UTF8.self)
}

/// Bytes that last as long as this object.
final class Memory {
    let start: UnsafeMutableRawPointer

    init(bytes: Int) throws {
        guard let start = malloc(max(bytes, 1)) else { throw failure(.badMemory, "no room for \(bytes) bytes") }
        self.start = start
    }

    deinit { free(start) }
}

/// A context of the C library, and all that it points to.
final class Engine {
    private let weights: NSData?
    private let contextMemory: Memory, workspace: Memory, threadMemory: Memory
    private let context: Context
    private let turn = NSRecursiveLock()
    private var isCalling = false

    init(weights: NSData?, threads: Int) throws {
        guard 1...@most_threads@ ~= threads else {
            throw failure(.badArgument, "threads must be from 1 to @most_threads@, and not \(threads)")
        }
        let threadBytes = (threads - 1) * NAME_THREAD_BYTES
        self.weights = weights
        workspace = try Memory(bytes: NAME_MEMORY_BYTES)
        threadMemory = try Memory(bytes: threadBytes)
        contextMemory = try Memory(bytes: MemoryLayout<NAME_context>.size)
        context = contextMemory.start.initializeMemory(as: NAME_context.self, repeating: NAME_context(), count: 1)
        try check(NAME_init(context, weights?.bytes, weights?.length ?? 0, workspace.start, NAME_MEMORY_BYTES))
        try check(NAME_use_threads(context, threads, parallelFor, nil, threadMemory.start, threadBytes))
        #if arch(arm64) && canImport(Darwin)
            let dotprod = has("hw.optional.arm.FEAT_DotProd") ? UInt32(NAME_HAS_DOTPROD) : 0
            let i8mm = has("hw.optional.arm.FEAT_I8MM") ? UInt32(NAME_HAS_I8MM) : 0
            try check(NAME_use_instructions(context, dotprod | i8mm))
        #endif
    }

    static func map(_ file: URL?) throws -> NSData {
        guard let file, file.isFileURL else { throw failure(.badWeights, "there is no file of weights") }
        do {
            return try NSData(contentsOf: file, options: .alwaysMapped)
        } catch {
            throw failure(.badWeights, "cannot read \(file.path): \(error.localizedDescription)")
        }
    }

    /// Gives the context to one caller at a time.
    func withContext<Result>(_ body: (Context) throws -> Result) throws -> Result {
        turn.lock()
        defer { turn.unlock() }
        guard !isCalling else { throw failure(.badArgument, "the model cannot be called from its own callback") }
        isCalling = true
        defer { isCalling = false }
        return try body(context)
    }

    func call(_ explained: [MODEL.Status: String] = [:], _ function: (Context) -> Int32) throws {
        try check(withContext(function), explained)
    }
}

private func parallelFor(
    pool: UnsafeMutableRawPointer?, count: Int, task: (@convention(c) (UnsafeMutableRawPointer?, Int) -> Void)?,
    job: UnsafeMutableRawPointer?
) {
    let address = UInt(bitPattern: job)  // Swift lets no pointer pass between threads.
    DispatchQueue.concurrentPerform(iterations: count) { task?(UnsafeMutableRawPointer(bitPattern: address), $0) }
}

#if arch(arm64) && canImport(Darwin)
    /// The library imports nothing, so it cannot ask this itself.
    private func has(_ feature: String) -> Bool {
        var value: Int32 = 0
        var bytes = MemoryLayout<Int32>.size
        return sysctlbyname(feature, &value, &bytes, nil, 0) == 0 && value != 0
    }
#endif
