export type Data = @arrays@;

/** Dense and row-major. A bool is one byte, and a complex number is two floats. */
export interface Tensor<T = Data> {
    data: T;
    shape: number[];
}

/** A plain array is converted. An input with no dynamic size may leave out its shape. */
export type Input<T = Data> = T | Values | { data: T | Values; shape: readonly number[] };

type Values = readonly (number | bigint | boolean)[];

/** A URL, a path in Node, or the contents. */
export type Source = string | URL | Response | Promise<Response> | Blob | ArrayBuffer | ArrayBufferView;
