// Glue for the browser features that are shorter to reach from JavaScript. browser.rs declares them.

async function get(path) {
  const response = await fetch(path);
  if (!response.ok) throw new Error(`${path} gave status ${response.status}`);
  return response;
}

// A worker holds a model's file twice while it opens it, in the 4 GB that wasm can address.
const MOST_GIGABYTES = 1.5;

// Reads a file, or what is at a path, and reports the bytes read and the bytes in all, or 0 if unknown.
export async function readBytes(source, report) {
  const response = source instanceof Blob ? new Response(source) : await get(source);
  const total = source.size ?? Number(!response.headers.has("Content-Encoding") && response.headers.get("Content-Length"));
  if (total > MOST_GIGABYTES * 1e9) {
    throw new Error(`it is ${(total / 1e9).toFixed(1)} GB, and a browser cannot open more than ${MOST_GIGABYTES} GB. The companion can run it`);
  }
  let done = 0;
  const transform = (chunk, stream) => {
    report((done += chunk.length), total);
    stream.enqueue(chunk);
  };
  return new Uint8Array(await new Response(response.body.pipeThrough(new TransformStream({ transform }))).arrayBuffer());
}

const programs = new Map();

async function loadProgram(name) {
  const [glue, module] = await Promise.all([
    get(`${name}.js`).then((response) => response.text()),
    WebAssembly.compileStreaming(get(`${name}_bg.wasm`)),
  ]);
  const start = ";onmessage = (event) => wasm_bindgen.initSync({ module: event.data });";
  return { url: URL.createObjectURL(new Blob([glue, start], { type: "text/javascript" })), module };
}

// A worker made from a blob is bound by the page's content security policy; one from a URL is not.
export async function startWorker(name) {
  if (!programs.has(name)) programs.set(name, loadProgram(name));
  try {
    const { url, module } = await programs.get(name);
    const worker = new Worker(url, { name });
    worker.postMessage(module);
    return worker;
  } catch (error) {
    programs.delete(name);
    throw error;
  }
}

export async function hasFastGpu() {
  const adapter = await navigator.gpu?.requestAdapter({ powerPreference: "high-performance" });
  return Boolean(adapter?.features.has("timestamp-query") && !adapter.info?.isFallbackAdapter);
}

async function filesBelow(entry) {
  if (entry.isFile) return [await new Promise((resolve, reject) => entry.file(resolve, reject))];
  const reader = entry.createReader();
  const files = [];
  for (;;) {
    const batch = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (batch.length === 0) return files.flat();
    for (const child of batch) files.push(await filesBelow(child));
  }
}

export function droppedFiles(transfer) {
  const items = [...transfer.items].filter((item) => item.kind === "file");
  const found = items.map((item) => {
    const entry = item.webkitGetAsEntry();
    return entry?.isDirectory ? filesBelow(entry) : [item.getAsFile()];
  });
  return Promise.all(found).then((lists) => lists.flat());
}

export function nextTask() {
  return new Promise((resolve) => setTimeout(resolve));
}

export function download(name, content) {
  const link = document.createElement("a");
  link.href = URL.createObjectURL(new Blob([content]));
  link.download = name;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), 60_000);
}

export async function downloadPng(name, svg) {
  const image = new Image();
  image.src = `data:image/svg+xml,${encodeURIComponent(svg)}`;
  await image.decode();
  const canvas = new OffscreenCanvas(3 * image.width, 3 * image.height);
  canvas.getContext("2d").drawImage(image, 0, 0, canvas.width, canvas.height);
  download(name, await canvas.convertToBlob());
}

// Reports an element's width as if its text were 16 pixels high, so that charts grow with the type.
export function observeWidth(element, report) {
  const observer = new ResizeObserver(() => {
    const width = (element.clientWidth * 16) / parseFloat(getComputedStyle(element).fontSize);
    if (width > 0) requestAnimationFrame(() => report(Math.round(width)));
  });
  observer.observe(element);
}

// Brings the end of an element into view inside its container, and leaves the page where it is.
export function scrollWithin(element, container) {
  const frame = element.closest(container);
  if (!frame) return;
  if (element.matches("li:first-child")) return frame.scrollTo(0, 0);
  const [inner, outer] = [element.getBoundingClientRect(), frame.getBoundingClientRect()];
  frame.scrollBy(0, Math.min(inner.bottom - outer.bottom + 8, inner.top - outer.top - 64));
}

export function copyText(text) {
  return navigator.clipboard.writeText(text);
}

// Where there is no service worker or no room for its cache, the page still works online.
export function installOffline() {
  navigator.serviceWorker?.register("service-worker.js").catch(() => {});
}
