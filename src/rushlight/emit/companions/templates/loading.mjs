const BAD_MODEL = @bad_model@, STAMP_BYTES = @stamp_bytes@;

// The CRC-32 of each of this build's .wasm files, which is also stamped on its end.
const WASM_CHECKSUMS = @checksums@;

// Each is found only when it is needed, since a bundle or a Cloudflare Worker may have no URL of its own.
const FILES = {
@files@
};

const badModel = (message) => Object.assign(new Error(message), { status: BAD_MODEL });
const viewOf = (bytes) => new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
const hasText = (bytes, at, text) => String.fromCharCode(...bytes.subarray(at, at + text.length)) === text;

// Bundlers leave an import alone if they cannot tell its name.
const isNode = Boolean(globalThis.process?.versions?.node);
const importFromNode = (name) => import(/* webpackIgnore: true */ /* @vite-ignore */ name);

async function bytesOf(source) {
  source = await source;
  if (typeof source === "string" || source instanceof URL) {
    if (isNode && !/^(https?|data|blob):/.test(source)) {
      const files = await importFromNode("node:fs/promises");
      return bytesOf(files.readFile(/^file:/.test(source) ? new URL(source) : source));
    }
    source = await fetch(source);
  }
  if (source?.ok === false) throw new Error(`cannot fetch ${source.url}: status ${source.status}`);
  if (source?.arrayBuffer) source = await source.arrayBuffer();
  if (ArrayBuffer.isView(source)) return new Uint8Array(source.buffer, source.byteOffset, source.byteLength);
  if (source?.byteLength >= 0 || Array.isArray(source)) return new Uint8Array(source);
  throw new TypeError("a file is given as a URL, a path in Node, a Response, a Blob or bytes");
}

async function ownFile(name) {
  try {
    const bytes = await bytesOf(FILES[name]());
    if (hasText(bytes, 0, "<")) throw new Error("the server sent a page in its place");
    return bytes;
  } catch (cause) {
    const advice = "Copy it beside the module, or the bundle that holds it, which must be an ES module. Or pass its " +
      `URL or its contents, as in load(@arguments@). On Cloudflare Workers, import it and pass that.`;
    throw new Error(`cannot load ${name} (${cause.message}). ${advice}`, { cause });
  }
}

// Row r of the table has the remainder of each byte, when r more bytes follow it.
const REMAINDERS = new Int32Array(16 * 256);
for (let i = 0; i < REMAINDERS.length; i++) {
  let remainder = i < 256 ? i : REMAINDERS[i - 256];
  for (let bit = 0; bit < 8; bit++) remainder = (remainder >>> 1) ^ (0xedb88320 & -(remainder & 1));
  REMAINDERS[i] = remainder;
}

const remainderOf = (word, row) =>
  REMAINDERS[256 * (row + 3) + (word & 255)] ^ REMAINDERS[256 * (row + 2) + ((word >>> 8) & 255)] ^
  REMAINDERS[256 * (row + 1) + ((word >>> 16) & 255)] ^ REMAINDERS[256 * row + (word >>> 24)];

// As zlib's, 16 bytes at a time.
function crc32(bytes, earlier) {
  const view = viewOf(bytes);
  let crc = ~earlier, at = 0;
  for (const last = bytes.length - 16; at <= last; at += 16) {
    crc = remainderOf(crc ^ view.getInt32(at, true), 12) ^ remainderOf(view.getInt32(at + 4, true), 8) ^
      remainderOf(view.getInt32(at + 8, true), 4) ^ remainderOf(view.getInt32(at + 12, true), 0);
  }
  for (; at < bytes.length; at++) crc = (crc >>> 8) ^ REMAINDERS[(crc ^ bytes[at]) & 255];
  return ~crc >>> 0;
}

// Node has one of its own from 20.15 on, which is a few times as fast.
async function checksumOf(...parts) {
  const sum = (isNode && (await importFromNode("node:zlib").catch(() => null))?.crc32) || crc32;
  return parts.reduce((earlier, part) => sum(part, earlier), 0);
}

// A WebAssembly.Module is taken as it is. One from another realm is no instance of this realm's class.
async function compiled(wasm, verify, name = "the .wasm") {
  let module = await wasm;
  if (module?.[Symbol.toStringTag] !== "WebAssembly.Module") {
    const bytes = await bytesOf(module);
    if (verify && !WASM_CHECKSUMS.includes(await checksumOf(bytes.subarray(0, -STAMP_BYTES)))) {
      throw badModel(`${name} is another build's, or is damaged: serve the files of one build together`);
    }
    module = await WebAssembly.compile(bytes);
  }
  const stamp = WebAssembly.Module.customSections(module, "").pop();
  if (stamp?.byteLength === 4 && WASM_CHECKSUMS.includes(new DataView(stamp).getUint32(0, true))) return module;
  throw badModel(`${name} is another build's: serve the files of one build together`);
}

// A module with one relaxed SIMD instruction.
const RELAXED = new Uint8Array([
  0, 97, 115, 109, 1, 0, 0, 0, 1, 6, 1, 96, 1, 123, 1, 123, 3, 2, 1, 0,
  10, 13, 1, 11, 0, 32, 0, 32, 0, 32, 0, 253, 147, 2, 11,
]);

// The relaxed build is only faster. So the plain one serves wherever that is not deployed, or refuses the engine.
async function startBest(wasm, verify, start) {
  if (wasm !== undefined) return start(compiled(wasm, verify));
  const startOwn = (name) => start(compiled(ownFile(name), verify, name));
  try {
    if ("@name@-relaxed.wasm" in FILES && WebAssembly.validate(RELAXED)) return await startOwn("@name@-relaxed.wasm");
  } catch {}
  return startOwn("@name@.wasm");
}
