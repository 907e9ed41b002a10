// esbuild decodes imported bytes with Uint8Array.fromBase64, which Node lacks before 25, as do older browsers.
// This one stands in while files.mjs is evaluated, and no other code runs meanwhile.
function decode(text) {
  const characters = atob(text), bytes = new Uint8Array(characters.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = characters.charCodeAt(i);
  return bytes;
}

Uint8Array.fromBase64 ??= decode;

export function removeDecoder() {
  if (Uint8Array.fromBase64 === decode) delete Uint8Array.fromBase64;
}
