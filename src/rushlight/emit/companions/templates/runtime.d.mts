/** Each entry takes the model's input tensors in order, and returns copies of its outputs. A failure throws. */
export type Model = Record<string, (...inputs: Input[]) => Tensor[]> & {
    reset(): void;
    seed(seed?: number | bigint): void;
};

export interface Options {
    /** By default, @name@-relaxed.wasm beside this module if the engine has relaxed SIMD, and else @name@.wasm. */
    wasm?: Source | WebAssembly.Module;
    /** False skips the checksums, and so lets a damaged file pass. Another build's .wasm is still refused. */
    verify?: boolean;
}

/** `model` is a file from `rushlight pack`. */
export function load(model: Source, options?: Options): Promise<Model>;
