// Runs cases.js in Chromium, and prints each result as a line of JSON.
//
// Usage: node run.js CHROMIUM SITE MODELS [NAME...]

import { existsSync } from "node:fs";
import { join } from "node:path";
import { chromium } from "playwright-core";

const [executablePath, site, models, ...only] = process.argv.slice(2);
const here = import.meta.dirname;
const folders = [here, site, models, join(here, "node_modules/onnxruntime-web/dist")];

const args = ["--enable-unsafe-webgpu", "--enable-features=Vulkan"];
const browser = await chromium.launch({ executablePath, args });
const page = await browser.newPage();
// Every request is answered from these folders, so nothing listens and nothing leaves.
await page.route("**/*", (route) => {
  const { pathname } = new URL(route.request().url());
  if (pathname === "/") return route.fulfill({ contentType: "text/html", body: "" });
  const path = folders.map((folder) => join(folder, pathname)).find(existsSync);
  return route.fulfill(path ? { path } : { status: 404 });
});
await page.exposeFunction("report", (result) => console.log(JSON.stringify(result)));
await page.exposeFunction("say", (text) => console.error(text));
try {
  await page.goto("http://localhost/");
  await page.evaluate(async (only) => (await import("/cases.js")).run(only), only);
} finally {
  await browser.close();
}
