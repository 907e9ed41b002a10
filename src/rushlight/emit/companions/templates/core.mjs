const ARRAYS = { @arrays@ };

const STATUSES = @statuses@;

const OPERATORS = {
  add: (a, b) => a + b,
  multiply: (a, b) => a * b,
  floor_divide: (a, b) => Math.floor(a / b),
  modulo: (a, b) => a - Math.floor(a / b) * b,
  least: (a, b) => Math.min(a, b),
  most: (a, b) => Math.max(a, b),
};

function check(status) {
  if (status) throw Object.assign(new Error(STATUSES[status] ?? `the library returned status ${status}`), { status });
}

// With none, the system gives a fresh one.
function seedOf(seed = crypto.getRandomValues(new BigInt64Array(1))[0]) {
  const isWhole = typeof seed === "bigint" || Number.isInteger(seed);
  if (isWhole && seed >= -(2n ** 63n) && seed < 2n ** 64n) return BigInt.asIntN(64, BigInt(seed));
  throw new TypeError(`seed must be a whole number of 64 bits, and not ${seed}`);
}

// One instance of the module. Its memory only grows, and goes when the model does.
async function instantiate(module, imports = {}) {
  const bound = Object.entries(imports).map(([name, call]) => [name, (...words) => call(exports.memory, ...words)]);
  const { exports } = await WebAssembly.instantiate(await module, { env: Object.fromEntries(bound) });
  const view = (type, address, count) => new type(exports.memory.buffer, address, count);
  const heap = { exports, view, top: exports.__heap_base.value };
  heap.reserve = (bytes) => {
    const start = Math.ceil(heap.top / 64) * 64;
    const missing = start + bytes - exports.memory.buffer.byteLength;
    if (missing > 0) exports.memory.grow(Math.ceil(missing / 65536));
    heap.top = start + bytes;
    return start;
  };
  heap.place = (array) => {
    const start = heap.reserve(array.byteLength);
    view(array.constructor, start, array.length).set(array);
    return start;
  };
  return heap;
}

function evaluate(formula, sizes) {
  if (!Array.isArray(formula)) return typeof formula === "string" ? sizes.get(formula) : formula;
  return formula.slice(1).map((each) => evaluate(each, sizes)).reduce(OPERATORS[formula[0]]);
}

function namesIn(formula) {
  return Array.isArray(formula) ? formula.slice(1).flatMap(namesIn) : typeof formula === "string" ? [formula] : [];
}

// Reads the dynamic sizes off the inputs' shapes. A sum of sizes comes after its parts.
function findSizes(entry, shapes) {
  const sizes = new Map(entry.dimensions.map(({ name, min }) => [name, min]));
  const unknown = new Map(entry.dimensions.map(({ name, max }) => [name, max]));
  const axes = entry.inputs.flatMap((port, i) => port.shape.map((formula, axis) => [formula, shapes[i]?.[axis]]));
  for (const [formula, actual] of axes.sort(([a], [b]) => new Set(namesIn(a)).size - new Set(namesIn(b)).size)) {
    for (const name of namesIn(formula)) {
      let low = sizes.get(name);
      for (let high = unknown.get(name); low < high; ) {
        const middle = Math.floor((low + high) / 2);
        if (evaluate(formula, sizes.set(name, middle)) < actual) low = middle + 1;
        else high = middle;
      }
      sizes.set(name, low);
      unknown.delete(name);
    }
  }
  return sizes;
}

// A complex number is two floats.
const countOf = (port, shape) => shape.reduce(OPERATORS.multiply, port.dtype.startsWith("complex") ? 2 : 1);

function typed(port, data) {
  const type = ARRAYS[port.dtype];
  if (data instanceof type) return data;
  const isWhole = !/float|complex/.test(port.dtype);
  const isNumber = (value) => ["number", "bigint", "boolean"].includes(typeof value);
  const values = Array.from(data);
  if (values.every((value) => isNumber(value) && !(isWhole && Number(value) % 1 !== 0))) {
    const converted = type.from(values, type === BigInt64Array ? BigInt : Number);
    if (!isWhole || converted.every((value, i) => value == values[i])) return converted;
  }
  throw new TypeError(`input "${port.name}" must be a flat array of values that fit in ${port.dtype}`);
}

// Checks the inputs and copies them in. `call` runs the entry, and gives the sizes that came from the data.
function run(heap, entry, given, call) {
  if (given.length !== entry.inputs.length) {
    throw new TypeError(`the model takes ${entry.inputs.length} inputs, not ${given.length}`);
  }
  const top = heap.top;
  const sizes = findSizes(entry, given.map((each) => each?.shape));
  const tensor = (port) => ({ port, shape: port.shape.map((formula) => evaluate(formula, sizes)) });
  const inputs = entry.inputs.map(tensor), outputs = entry.outputs.map(tensor);
  try {
    inputs.forEach((input, i) => {
      const { port, shape } = input, data = typed(port, given[i]?.data ?? given[i] ?? [null]);
      const isDynamic = port.shape.flatMap(namesIn).length > 0, stated = given[i].shape ?? (isDynamic ? null : shape);
      if (!stated) throw new TypeError(`input "${port.name}" has a dynamic size, so pass it as { data, shape }`);
      if (`${stated}` !== `${shape}` || data.length !== countOf(port, shape)) {
        const ranges = entry.dimensions.map(({ name, min, max }) => `, ${name} from ${min} to ${max}`).join("");
        throw new RangeError(`input "${port.name}" must have shape ${JSON.stringify(port.shape)}${ranges}, ` +
          `and has ${data.length} values${given[i].shape ? ` as [${stated}]` : ""}`);
      }
      Object.assign(input, { bytes: data.byteLength, address: heap.place(data) });
    });
    for (const output of outputs) {
      output.bytes = countOf(output.port, output.shape) * ARRAYS[output.port.dtype].BYTES_PER_ELEMENT;
      output.address = heap.reserve(output.bytes);
    }
    const reported = call(inputs, outputs, [...sizes.values()]);
    return outputs.map(({ port, shape, address }) => {
      for (const axis of port.reported ?? []) shape[axis] = reported.shift();
      return { data: heap.view(ARRAYS[port.dtype], address, countOf(port, shape)).slice(), shape };
    });
  } finally {
    heap.top = top;
  }
}
