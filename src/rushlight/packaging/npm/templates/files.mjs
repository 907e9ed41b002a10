// The files that esbuild puts into the bundle. They are decoded when the model is first loaded.
import { removeDecoder } from "./base64.mjs";
$imports

removeDecoder();

export const files = { $files };
