// @name@: a model compiled by rushlight, for browsers and Node. @name@.d.mts describes this module.

const ENTRIES = @entries@;

export async function load({ wasm, weights = @weights@, imports } = {}) {
  const files = [new URL("@name@-relaxed.wasm", import.meta.url), new URL("@name@.wasm", import.meta.url)];
  const fetched = weights && bytesOf(weights);
  return startBest(wasm, ...files, (code) => start(code, fetched, imports));
}

async function start(wasm, weights, imports) {
  const [heap, bytes] = await Promise.all([instantiate(wasm, imports), weights]);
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
