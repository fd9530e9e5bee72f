// Drives the page's own workers.

/** Starts a worker, and returns a function that gives it one job. */
export async function startWorker(gpu = false, name = "model") {
  const glue = await (await fetch(`/${name}.js`)).text();
  const start = ";onmessage = (event) => wasm_bindgen.initSync({ module: event.data });";
  const worker = new Worker(URL.createObjectURL(new Blob([glue, start])));
  worker.postMessage(await WebAssembly.compileStreaming(fetch(`/${name}_bg.wasm`)));
  return (job, bundle) =>
    new Promise((resolve, reject) => {
      worker.onerror = ({ message }) => reject(new Error(message));
      worker.onmessage = ({ data }) => {
        const answer = typeof data === "string" ? JSON.parse(data) : { Err: data };
        if ("Ok" in answer) resolve(answer.Ok);
        else reject(new Error(JSON.stringify(answer.Err)));
      };
      worker.postMessage([JSON.stringify({ gpu, model: 0, job }), bundle]);
    });
}
