/** Each entry takes the model's input tensors in order, and returns copies of its outputs. A failure throws. */
export type Model = Record<string, (...inputs: Input[]) => Tensor[]> & {
    reset(): void;
    seed(seed?: number | bigint): void;
};

/** `model` is a file from `rushlight pack`. By default, `wasm` is the file beside this module. */
export function load(model: Source, options?: { wasm?: Source }): Promise<Model>;
