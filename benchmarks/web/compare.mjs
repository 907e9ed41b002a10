// Times a wasm32 folder beside onnxruntime-web, in turns and on one thread. benchmarks/web.py prepares and runs it.
import { readFileSync } from "node:fs";
import { pathToFileURL } from "node:url";
import * as ort from "onnxruntime-web";

const { module, simd128, relaxed, onnx, tensors, rounds, seconds } = JSON.parse(readFileSync(0, "utf8"));
const arrays = { float32: Float32Array, int64: BigInt64Array };
const inputs = tensors.map(({ dtype, shape, path }) => {
  return { dtype, shape, data: new arrays[dtype](new Uint8Array(readFileSync(path)).buffer) };
});

ort.env.wasm.numThreads = 1;
const options = { executionProviders: ["wasm"], graphOptimizationLevel: "all" };
const session = await ort.InferenceSession.create(readFileSync(onnx), options);
const feeds = Object.fromEntries(
  inputs.map(({ dtype, data, shape }, i) => [session.inputNames[i], new ort.Tensor(dtype, data, shape)]),
);
const { load } = await import(pathToFileURL(module));
const [model, plain] = await Promise.all([load({ wasm: relaxed }), load({ wasm: simd128 })]);
const runners = {
  ours: () => model.forward(...inputs)[0].data,
  plain: () => plain.forward(...inputs)[0].data,
  theirs: async () => (await session.run(feeds))[session.outputNames[0]].data,
};

async function timed(run) {
  const start = performance.now();
  await run();
  return (performance.now() - start) / 1000;
}

// The engine compiles a function well only once it has run for a while.
for (const run of Object.values(runners)) {
  for (let spent = 0; spent < 2; ) spent += await timed(run);
}
const times = { ours: [], plain: [], theirs: [] };
for (let round = 0; round < rounds; round++) {
  for (const [name, run] of Object.entries(runners)) {
    const turn = [], calls = Math.max(2, Math.round(seconds / (await timed(run))));
    while (turn.length < calls) turn.push(await timed(run));
    times[name].push(turn.sort((a, b) => a - b)[calls >> 1]);
  }
}
console.log(JSON.stringify({ times, outputs: { ours: [...runners.ours()], theirs: [...(await runners.theirs())] } }));
