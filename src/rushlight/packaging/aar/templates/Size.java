/** The size of an axis, as a formula in an entry's dynamic sizes. The operators are the manifest's. */
private static final class Size {
    private final String operator;
    private final long value;
    private final Size[] operands;

    private Size(String operator, long value, Size... operands) {
        this.operator = operator;
        this.value = value;
        this.operands = operands;
    }

    static Size of(long number) {
        return new Size("number", number);
    }

    static Size dimension(int place) {
        return new Size("dimension", place);
    }

    static Size apply(String operator, Size... operands) {
        return new Size(operator, 0, operands);
    }

    boolean isFixed() {
        return operator.equals("number");
    }

    long at(long[] sizes) {
        if (operands.length == 0) return isFixed() ? value : sizes[(int) value];
        long result = operands[0].at(sizes);
        for (int i = 1; i < operands.length; i++) result = combine(result, operands[i].at(sizes));
        return result;
    }

    private long combine(long a, long b) {
        switch (operator) {
            case "add": return a + b;
            case "multiply": return a * b;
            case "floor_divide": return floorDivide(a, b);
            case "modulo": return a - floorDivide(a, b) * b;
            case "least": return Math.min(a, b);
            case "most": return Math.max(a, b);
            default: throw new UnsupportedOperationException(operator);
        }
    }

    private static long floorDivide(long a, long b) {
        return a / b - (a % b != 0 && (a < 0) != (b < 0) ? 1 : 0);
    }
}

/** A dynamic size: its place among them, its range, and the axis of an input that it is read off. */
private static final class Dimension {
    final int place, input, axis;
    final long low, high;

    Dimension(int place, long low, long high, int input, int axis) {
        this.place = place;
        this.low = low;
        this.high = high;
        this.input = input;
        this.axis = axis;
    }

    /** Sets it to the value in range that comes nearest. An input's size grows with its dimensions. */
    void solve(Size size, long actual, long[] sizes) {
        long first = low, last = high;
        while (first < last) {
            sizes[place] = first + (last - first) / 2;
            if (size.at(sizes) < actual) first = sizes[place] + 1;
            else last = sizes[place];
        }
        sizes[place] = first;
    }
}
