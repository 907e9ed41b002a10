extension MODEL {
    /// Dense and row-major. A complex tensor has a last axis of two numbers.
    public struct Tensor<Element: Sendable & Equatable>: Sendable, Equatable {
        public var values: [Element]
        public var shape: [Int]

        public init(_ values: [Element], shape: [Int]) {
            self.values = values
            self.shape = shape
        }
    }
}

extension MODEL.Tensor where Element: Numeric {
    init(room: [Size], _ sizes: [Int]) {
        shape = room.map { $0.value(sizes) }
        values = Array(repeating: 0, count: shape.reduce(1, *))
    }

    /// Takes the sizes that came from the data, by axis.
    func cut(to reported: [Int: Int]) -> Self {
        let real = shape.indices.map { reported[$0] ?? shape[$0] }
        return Self(Array(values.prefix(real.reduce(1, *))), shape: real)
    }

    var bools: MODEL.Tensor<Bool> { MODEL.Tensor(values.map { $0 != 0 }, shape: shape) }
}

func bytes(_ bools: [Bool]) -> [UInt8] { bools.map { $0 ? 1 : 0 } }

/// The size of an axis, as a formula of an entry's dynamic sizes. Those go by their places.
enum Size {
    case fixed(Int), dynamic(Int)
    case add([Size]), multiply([Size]), floorDivide([Size]), modulo([Size]), least([Size]), most([Size])

    private var operands: [Size] {
        switch self {
        case .fixed, .dynamic: return []
        case .add(let all), .multiply(let all), .floorDivide(let all), .modulo(let all): return all
        case .least(let all), .most(let all): return all
        }
    }

    var places: Set<Int> {
        if case .dynamic(let place) = self { return [place] }
        return Set(operands.flatMap { $0.places })
    }

    func value(_ sizes: [Int]) -> Int {
        let all = operands.map { $0.value(sizes) }
        switch self {
        case .fixed(let size): return size
        case .dynamic(let place): return sizes[place]
        case .add: return all.reduce(0, +)
        case .multiply: return all.reduce(1, *)
        case .floorDivide: return quotient(all[0], all[1])
        case .modulo: return all[0] - quotient(all[0], all[1]) * all[1]
        case .least: return all.reduce(Int.max, min)
        case .most: return all.reduce(Int.min, max)
        }
    }

    /// Rounded down, as in Python. Only an empty tensor's sizes are divided by 0.
    private func quotient(_ a: Int, _ b: Int) -> Int {
        if b == 0 { return 0 }
        return a % b != 0 && (a < 0) != (b < 0) ? a / b - 1 : a / b
    }
}

/// What an entry takes, beside what it was given.
struct Input {
    let expected: [Size]
    let rule: String
    let shape: [Int]
    let count: Int

    init<Element>(_ tensor: MODEL.Tensor<Element>, _ expected: [Size], _ rule: String) {
        (self.expected, self.rule, shape, count) = (expected, rule, tensor.shape, tensor.values.count)
    }

    /// With at most one dynamic axis, the number of values tells the shape.
    init<Element>(_ values: [Element], _ expected: [Size], _ rule: String) {
        let fixed = expected.filter { $0.places.isEmpty }.reduce(1) { $0 * $1.value([]) }
        shape = expected.map { $0.places.isEmpty ? $0.value([]) : values.count / fixed }
        (self.expected, self.rule, count) = (expected, rule, values.count)
    }
}

/// Checks the inputs' shapes, and reads the dynamic sizes off them.
func findSizes(_ ranges: [ClosedRange<Int>], _ inputs: [Input]) throws -> [Int] {
    var sizes = ranges.map { $0.lowerBound }
    var known = Set<Int>()
    // A sum of sizes comes after its parts, and an axis grows with its sizes.
    let axes = inputs.flatMap { zip($0.expected, $0.shape) }.sorted { $0.0.places.count < $1.0.places.count }
    for (formula, actual) in axes {
        for place in formula.places.sorted() where known.insert(place).inserted {
            var (low, high) = (ranges[place].lowerBound, ranges[place].upperBound)
            while low < high {
                sizes[place] = low + (high - low) / 2
                if formula.value(sizes) < actual { low = sizes[place] + 1 } else { high = sizes[place] }
            }
            sizes[place] = low
        }
    }
    for input in inputs {
        let shape = input.expected.map { $0.value(sizes) }
        guard input.shape == shape, input.count == shape.reduce(1, *) else {
            throw failure(.badSize, "\(input.rule), and has \(input.count) values as \(input.shape)")
        }
    }
    return sizes
}
