/** Each method takes the model's input tensors in order, and returns copies of its outputs. A failure throws. */
export interface Model {
@methods@
    /** Puts the model's state, if it has any, back to its initial values. */
    reset(): void;@seed@
}

export interface Options {
    /** By default, @name@-relaxed.wasm beside this module if the engine has relaxed SIMD, and else @name@.wasm. */
    wasm?: Source | WebAssembly.Module;
    /** By default, @name@.weights beside this module, unless the weights are embedded. */
    weights?: Source;
    /** The functions that were bound with no source. Each gets the memory, and then its C arguments. */
    imports?: Record<string, (memory: WebAssembly.Memory, ...words: any[]) => number>;
    /** False skips the checksums, and so lets a damaged file pass. Another build's files are still refused. */
    verify?: boolean;
}

export function load(options?: Options): Promise<Model>;
