// Uses several packages at once, and prints what they give as JSON. test_swift_app.py builds them.
import Foundation
import chat
import data
import ears
import ids
import net
import pictures
import sentences
import tones

var seen: [String: Any] = [:]

func thrown(_ body: () throws -> Any) -> String {
    do { return "nothing, but gave \(try body())" } catch { return "\(error)" }
}

func ramp(_ count: Int) -> [Float] { (0..<count).map { Float($0 % 7 + 1) / 8 } }

let long = String(repeating: "the quick é fox. ", count: 3000)

do {
    let model = try Net(threads: 3)
    let (x, ids) = (ramp(5 * 12), [Int64]([0, 3, 6, 2, 5]))
    let (first, places) = try model.forward(x: x, ids: ids)
    let second = try model.forward(x: x, ids: ids).output0
    try model.reset()
    seen["varied"] = [first.values, first.shape, places.values, places.shape, second.values]
    seen["after reset"] = try model.forward(x: x, ids: ids).output0 == first
    seen["ragged"] = thrown { try model.forward(x: ramp(61), ids: ids) }
    seen["disagreeing"] = thrown { try model.forward(x: x, ids: [1, 2]) }
    seen["too few"] = thrown { try model.forward(x: ramp(12), ids: [1]) }
    seen["bad index"] = thrown { try model.forward(x: x, ids: [0, 1, 2, 3, 7]) }
    seen["no threads"] = thrown { try Net(threads: 0) }
    seen["downloaded"] = try Net(weights: URL(fileURLWithPath: "net.weights")).forward(x: x, ids: ids).output0 == first
    for file in ["flipped", "empty", "absent"] { seen[file] = thrown { try Net(weights: URL(fileURLWithPath: file)) } }
}

do {
    let model = try DataModel()
    let grid = DataModel.Tensor(ramp(3 * 4), shape: [3, 4])
    let mixed = try model.default_(grid: grid, in_: [true, false, true, true, false, false], self_: [2.5])
    seen["mixed"] = [mixed.signs.values, mixed.signs.shape, mixed.spectrum.values, mixed.spectrum.shape, mixed.sum.values]
    seen["lying"] = thrown { try model.default_(grid: .init([1], shape: [3, 4]), in_: [], self_: [0]) }
    DispatchQueue.concurrentPerform(iterations: 200) { _ in try! model.addUp([1, 2]) }
    try model.seed(7)
    seen["noisy"] = try model.read().values
    let image = ramp(16 * 40 * 40)
    let alone = try model.convolve(image)
    seen["same bits"] = try [2, 5].allSatisfy { try DataModel(threads: $0).convolve(image) == alone }
}

do {
    let model = try Sentences()
    seen["embed"] = try ["the fox", "", long].map { try model.embed($0) } + [model.embed(ids: [2, 9, 3])]
    seen["tokenize"] = try [model.tokenize("the é\0 fox"), model.tokenize(long)]
    seen["detokenize"] = try model.detokenize(model.tokenize("the quick fox"))
    seen["bad id"] = thrown { try model.embed(ids: [2, 1_000_000, 3]) }
}

do {
    let model = try Tones()
    let found = try [model.classify("the fox"), model.classify("a", long), model.classify(ids: [2, 9, 3], types: [0, 1, 1])]
    seen["texts"] = found.map { $0.map { [$0.name, $0.score] } }
}

do {
    let (model, pixels) = (try Pictures(), (0..<9 * 40).map { UInt8($0 * 37 % 256) })
    let found = try [
        model.classify(pixels: pixels, width: 10, height: 9, channels: 4),
        model.classify(pixels: pixels, width: 11, height: 9, channels: 3, bytesPerRow: 40),
    ]
    seen["images"] = found.map { $0.map { [$0.name, $0.score] } }
    seen["cut image"] = thrown { try model.classify(pixels: pixels, width: 10, height: 10, channels: 3, bytesPerRow: 40) }
}

do {
    let model = try Chat(threads: 2)
    var streamed = ""
    let answer = try model.chat([.init(.user, "the fox")], .init(maxTokens: 6)) { streamed += $0.text }
    seen["chat"] = [answer.text, streamed, "\(answer.finish)"]
    seen["sampled"] = try model.generate("the", .init(maxTokens: 8, topK: 20, seed: 5)).text
    let greedy = try Ids().generate(ids: [5, 6], .init(maxTokens: 4)).tokens
    seen["ids"] = [greedy, try model.generate(ids: [5, 6], .init(stopTokens: [greedy[0]])).tokens]
    seen["stopped"] = thrown { try model.generate("the") { _ in throw CancellationError() } }
    seen["nested"] = thrown { try model.generate("the") { _ in try model.reset() } }
    seen["long prompt"] = thrown { try model.generate(long) }
    seen["bad option"] = thrown { try model.generate("the", .init(topP: 2)) }
}

do {
    let (model, sound) = (try Ears(), ramp(40_000))
    seen["transcript"] = try model.transcribe(sound, language: "de", maxTokens: 5)
    seen["segments"] = try model.segments(sound).map { [$0.start, $0.end, $0.text, $0.language] }
    seen["no language"] = thrown { try model.transcribe(sound, language: "fr") }
}

FileHandle.standardOutput.write(try JSONSerialization.data(withJSONObject: seen))
