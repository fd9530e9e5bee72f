// Runs cases.js in Chromium, and prints each result as a line of JSON.
//
// Usage: node run.js CHROMIUM SITE MODELS [NAME...]

import { once } from "node:events";
import { createReadStream, existsSync } from "node:fs";
import { createServer } from "node:http";
import { extname, join } from "node:path";
import { chromium } from "playwright-core";

const [executablePath, site, models, ...only] = process.argv.slice(2);
const here = import.meta.dirname;
const folders = [here, site, models, join(here, "node_modules/onnxruntime-web/dist"), join(here, "node_modules")];

const args = ["--enable-unsafe-webgpu", "--enable-features=Vulkan"];
const browser = await chromium.launch({ executablePath, args });
const page = await browser.newPage();
const TYPES = { ".js": "text/javascript", ".mjs": "text/javascript", ".wasm": "application/wasm" };
const server = createServer((request, response) => {
  const { pathname } = new URL(request.url, "http://localhost");
  if (pathname === "/") return response.writeHead(200, { "content-type": "text/html" }).end();
  const path = folders.map((folder) => join(folder, pathname)).find(existsSync);
  if (!path) return response.writeHead(404).end();
  createReadStream(path).pipe(response.writeHead(200, { "content-type": TYPES[extname(path)] ?? "application/octet-stream" }));
});
await once(server.listen(0, "127.0.0.1"), "listening");
await page.exposeFunction("report", (result) => console.log(JSON.stringify(result)));
await page.exposeFunction("say", (text) => console.error(text));
try {
  await page.goto(`http://127.0.0.1:${server.address().port}/`);
  await page.evaluate(async (only) => (await import("/cases.js")).run(only), only);
} finally {
  await browser.close();
  server.close();
}
