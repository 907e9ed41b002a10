import CMODEL
import Foundation

/// Texts as C reads them, which last as long as this object.
final class Texts {
    private var memories: [Memory] = []
    private(set) var all: [(start: UnsafePointer<CChar>, bytes: Int)] = []

    init(_ texts: [String]) throws {
        for text in texts {
            let memory = try Memory(bytes: text.utf8.count)
            UnsafeMutableRawBufferPointer(start: memory.start, count: text.utf8.count).copyBytes(from: text.utf8)
            memories.append(memory)
            all.append((UnsafePointer(memory.start.assumingMemoryBound(to: CChar.self)), text.utf8.count))
        }
    }

    /// Calls a function that reads them. If it may need more than the library's own memory, it is lent more each time
    /// that that is too little, since hardly any text needs the most that one can.
    func call(_ context: Context, bytes: Int, _ function: () -> Int32) throws -> Int32 {
        defer { withExtendedLifetime(self) {} }
        guard bytes > NAME_TEXT_BYTES else { return function() }
        guard bytes <= @most@ else { throw failure(.badSize, "a text can have up to @most@ bytes") }
        var growth = 1
        while true {
            growth = min(4 * growth, @growth@)
            let room = growth * bytes + @slack@
            let lent = try Memory(bytes: room)
            defer { withExtendedLifetime(lent) { _ = NAME_use_text_memory(context, nil, 0) } }
            try check(NAME_use_text_memory(context, lent.start, room))
            let status = function()
            if status != MODEL.Status.badMemory.rawValue || growth == @growth@ { return status }
        }
    }
}

extension MODEL {
    /// The ids of the text with the tokenizer's special tokens, however many.
    public func tokenize(_ text: String) throws -> [Int32] {
        let given = try Texts([text])
        let (start, bytes) = given.all[0]
        var count = bytes + 16
        while true {
            let capacity = count
            var ids = [Int32](repeating: 0, count: capacity)
            let status = try engine.withContext { context in
                try given.call(context, bytes: bytes) { NAME_tokenize(context, start, bytes, &ids, capacity, &count) }
            }
            if count > capacity { continue }
            try check(status)
            return Array(ids.prefix(count))
        }
    }

    /// The text of the ids, without the special tokens that `tokenize` puts around it.
    public func detokenize(_ ids: [Int32]) throws -> String {
        var bytes = 0
        let status = try engine.withContext { NAME_detokenize($0, ids, ids.count, nil, 0, &bytes) }
        if status != Status.badSize.rawValue { try check(status) }  // That only asks for room.
        let capacity = bytes + 1
        var text = [CChar](repeating: 0, count: capacity)
        try engine.call { NAME_detokenize($0, ids, ids.count, &text, capacity, &bytes) }
        return string(text, bytes)
    }
}
