// A shared runtime made by rushlight, for browsers and Node. @name@.d.mts describes this module.

const TENSOR_WORDS = @tensor_words@, BAD_KERNEL = @bad_kernel@;
const DTYPES = @dtypes@;
const SEEDING = @seeding@;
const SEAL = @seal@;

export async function load(model, { wasm, verify = true } = {}) {
  const fetched = modelFileOf(model, verify);
  return startBest(wasm, verify, (module) => start(module, fetched));
}

// The earliest files have no seal. Half of its tag tells that a file has one, so damage to the tag is noticed too.
async function modelFileOf(source, verify) {
  const bytes = await bytesOf(source), { at, end, tag } = SEAL;
  const halves = [hasText(bytes, at, tag.slice(0, 4)), hasText(bytes, at + 4, tag.slice(4))];
  if (!verify || bytes.length < end || !halves.includes(true)) return bytes;
  const view = viewOf(bytes), size = view.getUint32(@size_at@, true);
  if (bytes.length < size) throw badModel(`the model file is cut short: it has ${bytes.length} of its ${size} bytes`);
  const found = await checksumOf(bytes.subarray(0, at), bytes.subarray(end, size));
  if (!halves.includes(false) && found === view.getUint32(at + tag.length, true)) return bytes;
  throw badModel("the model file is damaged: its checksum is not the one that was packed");
}

async function start(module, model) {
  const [heap, bytes] = await Promise.all([instantiate(module), model]);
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
      const isItsDtype = (each) => each === port.dtype || (axes !== shape && ARRAYS[each] === ARRAYS[port.dtype]);
      words.set([address, bytes, DTYPES.findIndex(isItsDtype), axes.length, ...axes], TENSOR_WORDS * i);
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
