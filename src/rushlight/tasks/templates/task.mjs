
const ROLES = ["system", "user", "assistant"];
const [BAD_MEMORY, BAD_SIZE, BAD_VALUE] = [3, 5, 9];
const FINISHES = [null, "stop_token", "max_tokens", "full_context"];

// The task's methods. Structs are those of NAME.h, where a pointer or a size is one word of 4 bytes.
function taskMethods(heap, context, task) {
  const call = (name, ...words) => heap.exports[`NAME_${name}`](context, ...words);
  const words = (values) => heap.place(Uint32Array.from(values));
  const wordsAt = (address, count) => Array.from(heap.view(Int32Array, address, count));
  const textAt = (address, bytes) =>
    new TextDecoder("utf-8", { ignoreBOM: true }).decode(heap.view(Uint8Array, address, bytes));
  const isText = (value) => typeof value === "string" || value instanceof Uint8Array;
  const isIds = (value) => !isText(value) && value?.length > 0 && Array.from(value).every(Number.isInteger);
  const placeIds = (ids) => [heap.place(typed({ name: "ids", dtype: "int32" }, ids)), ids.length];
  const placeTexts = (texts) => texts.flatMap((text) => [heap.place(text), text.length]);

  function utf8(text) {
    if (!isText(text)) throw new TypeError("a text is a string, or UTF-8 in a Uint8Array");
    return typeof text === "string" ? new TextEncoder().encode(text) : text;
  }

  function checked(status, badValue = "the text is not valid UTF-8") {
    const known = {
      [BAD_SIZE]: `the input is empty, or has too many tokens: the context is ${task.context}`,
      [BAD_VALUE]: badValue,
    };
    if (status in known) throw Object.assign(new RangeError(known[status]), { status });
    check(status);
  }

  // What `body` reserves is given back after it. A long text gets memory of its own.
  function calling(name, textBytes, body) {
    if (!(name in task.functions))
      throw new TypeError(`the library has no ${name === "chat" ? "chat template" : "tokenizer"}`);
    const top = heap.top;
    try {
      const run = (...given) => call(name, ...given);
      return body(textBytes > task.text?.bytes ? (...given) => withTextMemory(textBytes, () => run(...given)) : run);
    } finally {
      heap.top = top;
    }
  }

  // Lends more each time that it is too little, since hardly any text needs the most that one can.
  function withTextMemory(textBytes, run) {
    const { growth: most, slack, most: longest } = task.text;
    const top = heap.top;
    for (let growth = 4; ; growth *= 4) {
      const room = Math.min(growth, most) * textBytes + slack;
      if (textBytes > longest || top + room >= 2 ** 31) throw new RangeError(`${textBytes} bytes of text are too many`);
      check(call("use_text_memory", heap.reserve(room), room));
      const status = run();
      call("use_text_memory", 0, 0);
      heap.top = top;
      if (status !== BAD_MEMORY || growth >= most) return status;
    }
  }

  function tokenize(text) {
    const bytes = utf8(text);
    return calling("tokenize", bytes.length, (run) => {
      const given = placeTexts([bytes]),
        count = heap.reserve(4);
      for (let capacity = bytes.length + 16; ; capacity = wordsAt(count, 1)[0]) {
        const ids = heap.reserve(4 * capacity),
          status = run(...given, ids, capacity, count);
        if (wordsAt(count, 1)[0] <= capacity) return (checked(status), wordsAt(ids, wordsAt(count, 1)[0]));
      }
    });
  }

  const detokenize = (ids) =>
    calling("detokenize", 0, (run) => {
      const given = placeIds(ids),
        count = heap.reserve(4),
        status = run(...given, 0, 0, count);
      if (status !== BAD_SIZE) check(status);
      const [bytes] = wordsAt(count, 1),
        text = heap.reserve(bytes + 1);
      return (check(run(...given, text, bytes + 1, count)), textAt(text, bytes));
    });

  function embed(text) {
    if (Array.isArray(text) && !isIds(text)) return text.map(embed);
    const bytes = isIds(text) ? null : utf8(text);
    return calling(bytes ? "embed" : "embed_ids", bytes?.length, (run) => {
      const result = heap.reserve(4 * task.width);
      checked(run(...(bytes ? [words(placeTexts([bytes])), 1] : placeIds(text)), result));
      return heap.view(Float32Array, result, task.width).slice();
    });
  }

  function labels(run, ...subject) {
    const count = task.labels.length,
      results = heap.reserve(16 * count);
    checked(run(...subject, results, count));
    const indices = wordsAt(results, 4 * count),
      scores = heap.view(Float32Array, results, 4 * count);
    const label = (at) => ({ label: task.labels[indices[at + 1]], score: scores[at + 2], logit: scores[at + 3] });
    return task.labels.map((_, i) => label(4 * i));
  }

  function classifyImage({
    data,
    width,
    height,
    channels = data?.length / (width * height),
    stride = width * channels,
  } = {}) {
    const isSide = (side) => Number.isInteger(side) && side >= 1 && side <= task.most_side;
    if (!isSide(width) || !isSide(height))
      throw new RangeError(`an image's sides are from 1 to ${task.most_side} pixels`);
    const fits =
      Number.isInteger(stride) &&
      stride >= width * channels &&
      data?.length >= stride * (height - 1) + width * channels;
    if (!(data instanceof Uint8Array || data instanceof Uint8ClampedArray) || ![3, 4].includes(channels) || !fits) {
      throw new TypeError("an image is { data, width, height } with RGB or RGBA bytes; a stride also needs channels");
    }
    return calling("classify", 0, (run) => labels(run, heap.place(data), width, height, channels, stride));
  }

  function classifyText(first, second) {
    if (isIds(first)) {
      if (second && second.length !== first.length) throw new RangeError("there must be one type for each token id");
      return calling("classify_ids", 0, (run) =>
        labels(run, placeIds(first)[0], second ? placeIds(second)[0] : 0, first.length),
      );
    }
    const texts = [first, second]
      .flat()
      .filter((each) => each !== undefined)
      .map(utf8);
    if (texts.length < 1 || texts.length > 2) throw new TypeError("classify takes one text or one pair");
    const longest = Math.max(...texts.map(({ length }) => length));
    return calling("classify", longest, (run) => labels(run, words(placeTexts(texts)), texts.length));
  }

  function refuseOthers(options) {
    for (const name in options) throw new TypeError(`there is no option ${name}`);
  }

  function placeSampling({ maxTokens, temperature, topK, topP, repetitionPenalty, seed, stopTokens = [], ...others }) {
    refuseOthers(others);
    const usual = task.defaults,
      counts = [maxTokens ?? usual.max_tokens, topK ?? usual.top_k];
    temperature ??= (topK ?? topP) === undefined ? usual.temperature : usual.temperature || 1;
    const reals = [temperature, topP ?? usual.top_p, repetitionPenalty ?? usual.repetition_penalty];
    const isValid = counts.every((each) => Number.isInteger(each) && each >= 0) && reals.every(Number.isFinite);
    if (!isValid || reals[0] < 0 || reals[1] <= 0 || reals[1] > 1 || reals[2] <= 0 || stopTokens.length > 8) {
      throw new RangeError("an option is out of range: see NAME.d.mts");
    }
    const record = new ArrayBuffer(64);
    new BigUint64Array(record)[0] = BigInt(seed ?? Math.floor(Math.random() * 2 ** 53));
    new Uint32Array(record).set(
      counts.map((each) => Math.min(each, 2 ** 32 - 1)),
      2,
    );
    new Float32Array(record).set(reals, 4);
    new Int32Array(record).set([stopTokens.length, ...stopTokens], 7);
    return heap.place(new Uint8Array(record));
  }

  let answer;
  function generate(prompt, options = {}) {
    const own = (answer = {});
    if (isIds(prompt)) {
      calling("generate_ids", 0, (run) => checked(run(...placeIds(prompt), placeSampling(options), 0, 0)));
    } else if (Array.isArray(prompt)) {
      if (!prompt.every((each) => ROLES.includes(each?.role)))
        throw new TypeError(`a role is one of ${ROLES.join(", ")}`);
      const texts = prompt.map(({ content }) => utf8(content));
      calling(
        "chat",
        texts.reduce((sum, { length }) => sum + length + task.chat_bytes, task.chat_bytes),
        (run) => {
          const messages = words(prompt.flatMap(({ role }, i) => [ROLES.indexOf(role), ...placeTexts([texts[i]])]));
          checked(
            run(messages, prompt.length, placeSampling(options), 0, 0),
            "the chat template does not take these messages",
          );
        },
      );
    } else {
      const bytes = utf8(prompt);
      calling("generate", bytes.length, (run) => checked(run(...placeTexts([bytes]), placeSampling(options), 0, 0)));
    }
    return (function* () {
      for (;;) {
        if (answer !== own) throw new Error("the model gives one answer at a time, and has begun another");
        const [text, token, finish] = calling("next", 0, (run) => {
          const piece = heap.reserve(16);
          check(run(piece));
          return [textAt(...wordsAt(piece, 2)), ...wordsAt(piece + 8, 2)];
        });
        if (isIds(prompt) ? token >= 0 : text) yield isIds(prompt) ? token : text;
        if (finish) return FINISHES[finish];
      }
    })();
  }

  function transcribe(samples, { language = task.language, timestamps, translate, maxTokens = 0, ...others } = {}) {
    refuseOthers(others);
    if (language && !task.languages.includes(language)) throw new RangeError(`the model has no language ${language}`);
    if (translate && !task.translates) throw new RangeError("the model cannot translate");
    if (ArrayBuffer.isView(samples) && !(samples instanceof Float32Array || samples instanceof Float64Array)) {
      throw new TypeError("samples are floats from -1 to 1, at 16 kHz");
    }
    const sound = typed({ name: "samples", dtype: "float32" }, samples),
      segments = [];
    calling("transcribe", 0, (run) => {
      const options = words([0, 0, timestamps ? 1 : 0, translate ? 1 : 0, maxTokens]),
        segment = heap.reserve(28);
      heap.view(Uint8Array, options, 8).set(utf8(language || ""));
      checked(run(heap.place(sound), sound.length, options, 0, 0), "the sound holds NaN or infinity");
      do {
        check(call("next", segment));
        const [start, end] = Array.from(
          heap.view(Float32Array, segment + 16, 2),
          (each) => Math.round(each * 1000) / 1000,
        );
        segments.push({
          start,
          end,
          text: textAt(...wordsAt(segment, 2)),
          language: textAt(segment + 8, 8).split("\0")[0],
        });
      } while (!wordsAt(segment + 24, 1)[0]);
    });
    return timestamps ? segments.filter(({ text }) => text) : segments.map(({ text }) => text).join("");
  }

  const classify = task.kind === "classify_image" ? classifyImage : classifyText;
  const methods = { [task.task]: { embed, classify, generate, transcribe }[task.task] };
  return task.text ? { ...methods, tokenize, detokenize } : methods;
}
