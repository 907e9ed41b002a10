// tokenize
export interface Model {
    /** The ids of a text, with the tokenizer's special tokens. */
    tokenize(text: string | Uint8Array): number[];
    /** Its inverse. */
    detokenize(ids: ArrayLike<number>): string;
}

// embed_ids
export interface Model {
    /** A text may also be its token ids. */
    embed(text: string | Uint8Array | readonly number[]): Float32Array;
    embed(texts: readonly (string | Uint8Array | readonly number[])[]): Float32Array[];
}

// classify_ids
export type Label = { label: string; score: number; logit: number };
export interface Model {
    /** Every label, best first, for a text, a pair of texts, or token ids and their types. */
    classify(text: string | readonly [string, string], second?: string): Label[];
    classify(ids: readonly number[], types?: readonly number[]): Label[];
}

// classify_image classify
export type Label = { label: string; score: number; logit: number };
/** A canvas's ImageData is one. `channels` is 3 or 4, and is needed with a `stride`, the bytes from row to row. */
export interface Image {
    data: Uint8Array | Uint8ClampedArray;
    width: number;
    height: number;
    channels?: number;
    stride?: number;
}
export interface Model {
    /** Every label, best first. */
    classify(image: Image): Label[];
}

// generate_ids
/** What is left out is the repository's. Without a seed, each answer draws a new one. */
export interface Sampling {
    maxTokens?: number;
    /** From 0, which takes the likeliest token. */
    temperature?: number;
    /** 0 is no limit. */
    topK?: number;
    /** Above 0, up to 1. */
    topP?: number;
    /** Above 0, and 1 is none. */
    repetitionPenalty?: number;
    seed?: number | bigint;
    /** Up to 8, beside the repository's. */
    stopTokens?: readonly number[];
}
export type Message = { role: "system" | "user" | "assistant"; content: string };
export type Finish = "stop_token" | "max_tokens" | "full_context";
export interface Model {
    /** Yields pieces of the new text or, for token ids, token ids. */
    generate(prompt: string | readonly Message[], options?: Sampling): Generator<string, Finish>;
    generate(ids: readonly number[], options?: Sampling): Generator<number, Finish>;
}

// transcribe
export type Listening = { language?: string; translate?: boolean; maxTokens?: number };
export type Segment = { start: number; end: number; text: string; language: string };
export interface Model {
    /** For one channel at 16 kHz. Times are in seconds. */
    transcribe(samples: ArrayLike<number>, options: Listening & { timestamps: true }): Segment[];
    transcribe(samples: ArrayLike<number>, options?: Listening & { timestamps?: false }): string;
}
