import CMODEL

extension MODEL {
    /// Every label, best first. Pixels are RGB with 3 channels, or RGBA with 4, of which alpha is ignored.
    /// `bytesPerRow` is for rows that have gaps between them.
    public func classify(
        pixels: [UInt8], width: Int, height: Int, channels: Int, bytesPerRow: Int? = nil
    ) throws -> [Label] {
        let sides = 1...Int(NAME_MAX_SIDE)
        guard sides ~= width, sides ~= height, 3...4 ~= channels else {
            throw failure(.badSize, "an image has 3 or 4 channels, and sides from 1 to \(NAME_MAX_SIDE) pixels")
        }
        let row = width * channels
        let step = bytesPerRow ?? row
        let fits = step >= row && pixels.count >= row && (pixels.count - row) / step >= height - 1
        guard bytesPerRow == nil ? pixels.count == row * height : fits else {
            throw failure(.badSize, "\(pixels.count) bytes are not \(height) rows of \(row), which are \(step) apart")
        }
        return try labels { try check(NAME_classify($0, pixels, width, height, channels, step, $1, $2)) }
    }
}
