// @name@: a model compiled by rushlight, for browsers and Node. @name@.d.mts describes this module.

const ENTRIES = @entries@;
const WEIGHTS = @weights@;

export async function load({ wasm, weights, imports, verify = true } = {}) {
  if (weights === undefined && !WEIGHTS.embedded) weights = ownFile("@name@.weights");
  const fetched = weights && weightsOf(weights, verify);
  return startBest(wasm, verify, (module) => start(module, fetched, imports));
}

// The library checks the header too, but cannot say what is wrong with it.
async function weightsOf(source, verify) {
  const bytes = await bytesOf(source);
  if (!WEIGHTS.header.every((byte, at) => at >= bytes.length || byte === bytes[at])) {
    throw badModel("the weights are not this library's: they are another build's, or are damaged");
  }
  if (bytes.length < WEIGHTS.bytes) {
    throw badModel(`the weights are cut short: they have ${bytes.length} of their ${WEIGHTS.bytes} bytes`);
  }
  if (verify && !WEIGHTS.embedded && (await checksumOf(bytes.subarray(0, WEIGHTS.bytes))) !== WEIGHTS.checksum) {
    throw badModel("the weights are damaged: their checksum is not the one that was built");
  }
  return bytes;
}

async function start(module, weights, imports) {
  const [heap, bytes] = await Promise.all([instantiate(module, imports), weights]);
  const context = heap.reserve(64), placed = bytes ? [heap.place(bytes), bytes.length] : [0, 0];
  check(heap.exports.@name@_init(context, ...placed, heap.reserve(@memory_bytes@), @memory_bytes@));

  const method = (name, entry) => (...given) => run(heap, entry, given, (inputs, outputs, sizes) => {
    const places = outputs.flatMap(({ port }) => port.reported ?? []).map(() => heap.reserve(4));
    const addresses = [...inputs, ...outputs].map(({ address }) => address);
    check(heap.exports[`@name@_${name}`](context, ...sizes, ...addresses, ...places));
    return places.map((place) => heap.view(Uint32Array, place, 1)[0]);
  });
  const methods = Object.entries(ENTRIES).map(([name, entry]) => [name, method(name, entry)]);
  return { ...Object.fromEntries(methods),@task@@seed@ reset: () => check(heap.exports.@name@_reset(context)) };
}
