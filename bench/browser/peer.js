// The same jobs in onnxruntime-web, on one thread.

const [CACHES, HEADS, SIZE] = [12, 8, 32];
const caches = (make) => Object.fromEntries(Array.from({ length: CACHES }, (_, index) => make(index)));

/** One sample's next token for each row of probabilities. */
export function draw({ data, dims: [, classes] }, samples) {
  return Array.from({ length: samples }, (_, sample) => {
    const first = (sample * classes) % data.length;
    let token = 0;
    for (let left = Math.random() - data[first]; left > 0 && token < classes - 1; ) left -= data[first + ++token];
    return token;
  });
}

/** `provider` is "wasm" or "webgpu", and `precision` is "f32" or "int8". */
export async function openPeer(provider, precision) {
  const ort = await import(provider === "wasm" ? "/ort.wasm.min.mjs" : "/ort.webgpu.min.mjs");
  ort.env.wasm.numThreads = 1;
  const place = provider === "wasm" ? "cpu" : "gpu-buffer";
  const options = {
    executionProviders: [provider],
    graphOptimizationLevel: "all",
    preferredOutputLocation: caches((index) => [`present${index}`, place]),
  };
  const usual = await ort.InferenceSession.create(`/usual-${precision}.onnx`, options);
  const shared = await ort.InferenceSession.create(`/shared-${precision}.onnx`, options);

  const floats = (dims, data = new Float32Array(dims.reduce((a, b) => a * b))) => new ort.Tensor("float32", data, dims);
  const integers = (values, rows) => new ort.Tensor("int64", BigInt64Array.from(values, BigInt), [rows, values.length / rows]);
  const empty = (samples) => caches((index) => [`past${index}`, floats([samples, HEADS, 0, SIZE])]);
  const carried = (outputs, name) => caches((index) => [`${name}${index}`, outputs[`present${index}`]]);
  const release = (tensors) => Object.values(tensors).forEach((tensor) => tensor.dispose());

  function read(length) {
    const [ids, mask] = [Array.from({ length }, (_, index) => index), floats([1, 1, length, length])];
    ids.forEach((row) => mask.data.fill(-1e9, row * length + row + 1, (row + 1) * length));
    return usual.run({ tokens: integers(ids, 1), positions: integers(ids, 1), mask, ...empty(1) });
  }

  async function copied(tensor, samples) {
    const one = await tensor.getData();
    const all = floats([samples, ...tensor.dims.slice(1)]);
    for (let sample = 0; sample < samples; sample++) all.data.set(one, sample * one.length);
    return all;
  }

  /** Returns the milliseconds of the job, without the prompt's if `reuse_prompt`. */
  return async function time({ prompt_tokens, samples, steps, reuse_prompt }, share = false) {
    let start = performance.now();
    const first = await read(prompt_tokens);
    if (reuse_prompt) start = performance.now();
    const prompt = share ? carried(first, "prompt") : {};
    let past = share ? empty(samples) : carried(first, "past");
    for (const name in past) if (!share && steps > 0 && samples > 1) past[name] = await copied(past[name], samples);
    // The prompt gives the first token, unless the job is to time whole steps.
    let tokens = draw(first.probabilities, samples);
    for (let at = prompt_tokens; at < prompt_tokens + steps - (reuse_prompt ? 0 : 1); at++) {
      const feeds = { tokens: integers(tokens, samples), positions: integers([at], 1), ...past, ...prompt };
      const outputs = await (share ? shared.run(feeds) : usual.run({ ...feeds, mask: floats([1, 1, 1, at + 1]) }));
      release(past);
      [tokens, past] = [draw(outputs.probabilities, samples), carried(outputs, "past")];
    }
    const milliseconds = performance.now() - start;
    [past, first].forEach(release);
    return milliseconds;
  };
}
