// A shared runtime made by rushlight, for browsers and Node. @name@.d.mts describes this module.

const TENSOR_WORDS = @tensor_words@, BAD_KERNEL = @bad_kernel@;
const DTYPES = @dtypes@;
const SEEDING = @seeding@;

export async function load(model, { wasm } = {}) {
  const files = [new URL("@name@-relaxed.wasm", import.meta.url), new URL("@name@.wasm", import.meta.url)];
  const fetched = bytesOf(model);
  return startBest(wasm, ...files, (code) => start(code, fetched));
}

async function start(wasm, model) {
  const [heap, bytes] = await Promise.all([instantiate(wasm), model]);
  const { exports, view } = heap, context = heap.reserve(64), answers = heap.reserve(8), file = heap.place(bytes);
  const textAt = (address) => {
    const rest = view(Uint8Array, address);
    return new TextDecoder().decode(rest.subarray(0, rest.indexOf(0)));
  };
  const checked = (status) => {
    if (status !== BAD_KERNEL) return check(status);
    exports.rushlight_missing(context, answers, answers + 4);
    const [operator, backend] = Array.from(view(Uint32Array, answers, 2), textAt);
    throw Object.assign(new Error(`the runtime has no kernel for ${operator} on the backend ${backend}`), { status });
  };
  check(exports.rushlight_memory_bytes(file, bytes.length, answers));
  const [needed] = view(Uint32Array, answers, 1);
  checked(exports.rushlight_init(context, file, bytes.length, heap.reserve(needed), needed));
  // The header says where the description is.
  const description = textAt(file + 8 * (view(Uint32Array, file + @description_at@, 1)[0] + 1));
  const { entries, has_noise: hasNoise } = JSON.parse(description);

  const method = (name, entry) => (...given) => run(heap, entry, given, (inputs, outputs) => {
    const words = new Uint32Array(TENSOR_WORDS * (inputs.length + outputs.length));
    [...inputs, ...outputs].forEach(({ port, shape, address, bytes }, i) => {
      const axes = port.dtype.startsWith("complex") ? [...shape, 2] : shape;
      const dtype = DTYPES.findIndex((each) => each === port.dtype || (axes !== shape && ARRAYS[each] === ARRAYS[port.dtype]));
      words.set([address, bytes, dtype, axes.length, ...axes], TENSOR_WORDS * i);
    });
    const first = heap.place(words), firstOutput = first + 4 * TENSOR_WORDS * inputs.length;
    const entryName = heap.place(new TextEncoder().encode(`${name}\0`));
    checked(exports.rushlight_run(context, entryName, first, inputs.length, firstOutput, outputs.length));
    const filled = view(Uint32Array, firstOutput, TENSOR_WORDS * outputs.length);
    return outputs.flatMap(({ port }, i) => (port.reported ?? []).map((axis) => filled[TENSOR_WORDS * i + 4 + axis]));
  });
  const methods = Object.entries(entries).map(([name, entry]) => [name, method(name, entry)]);
  let present = 0n;
  const seed = (given) => {
    present = seedOf(given);
    if (hasNoise) method("seed", SEEDING)([present]);
  };
  // The runtime's own reset goes back to the seed 0.
  const reset = () => (check(exports.rushlight_reset(context)), seed(present));
  return { seed, ...Object.fromEntries(methods), reset };
}
