// A crash, a failed download or a hurried user never leaves a wrong answer on screen.
import path from "node:path";

import { ROOT, button, differential, expect, fromDisk, open, settled, test } from "./harness";

test("a crashed worker is replaced", async ({ page }) => {
  await open(page, "#case=three-pillows&step=2");
  const expected = await differential(page);
  await button(page, "Back").click();
  await settled(page);
  for (const worker of page.workers()) {
    await worker.evaluate(`onmessage = () => { throw new Error("on purpose") }`);
  }
  await button(page, "Next").click();
  await settled(page);
  expect(await differential(page)).toEqual(expected);
  await expect(page.getByText("64 of 64 samples")).toBeVisible();
});

test("with no WebGPU, asking for it falls back to the CPU", async ({ page }) => {
  await page.route("**/model.js", async (route) => {
    const glue = await (await route.fetch()).text();
    await route.fulfill({ contentType: "text/javascript", body: `delete WorkerNavigator.prototype.gpu;${glue}` });
  });
  await open(page, "?device=webgpu");
  await expect(button(page, "WebGPU failed: running on the CPU")).toBeVisible();
  expect((await differential(page)).NSTEMI).toBeGreaterThan(0);
});

test("a failed or cut-off model download is reported, and can be tried again", async ({ page }) => {
  const { buffer } = fromDisk(path.join(ROOT, "public/models/chest-pain.safetensors"));
  await page.route("**/chest-pain.safetensors", (route) => route.abort(), { times: 1 });
  await open(page);
  await expect(page.getByText("could not be downloaded")).toBeVisible();
  await page.route("**/chest-pain.safetensors", (route) => route.fulfill({ body: buffer.subarray(0, -1000) }), { times: 1 });
  await button(page, "Try again").click();
  await expect(page.getByText(/No answer: (?!the model could not be downloaded)/)).toBeVisible();
  await button(page, "Try again").click();
  expect((await differential(page)).NSTEMI).toBeGreaterThan(0);
});

test("rapid changes end on the answer to the last one", async ({ page }) => {
  await open(page, "#case=three-pillows&step=3");
  const expected = await page.locator(".results").innerText();
  for (const label of ["Starting docetaxel", "Three days of cough", "Three pillows"]) {
    await page.getByLabel("Case", { exact: true }).selectOption({ label });
  }
  await page.locator("h1").click();
  for (const key of ["Right", "Right", "Right", "Right", "Left", "Left"]) await page.keyboard.press(`Arrow${key}`);
  await settled(page);
  await expect.poll(() => page.locator(".results").innerText()).toBe(expected);
});

test("sampling can be stopped, and keeps what it has", async ({ page }) => {
  await open(page, "?workers=1");
  // Once the worker stops answering, the job can only end by being cancelled.
  await page.workers()[1]?.evaluate(`{
    const answer = onmessage;
    let left = 2;
    onmessage = (event) => left-- > 0 && answer(event);
  }`);
  await button(page, "Sample more").click();
  await expect(page.getByText("16 of 128 samples")).toBeVisible();
  await button(page, "Stop").click();
  await settled(page);
  await expect(page.locator("[data-depth='1']").first()).toBeVisible();
});

test("a damaged link says so", async ({ page }) => {
  await open(page, "#shared=AAAA");
  await expect(page.getByRole("alert")).toContainText("the link is damaged or cut short");
});

test("500 predictions do not grow the page's or the workers' memory", async ({ page }) => {
  await open(page, "#case=three-pillows&step=3");
  const predict = (count: number) =>
    page.evaluate(async (count) => {
      for (let done = 0; done < count; done++) {
        dispatchEvent(new KeyboardEvent("keydown", { key: done % 2 ? "ArrowLeft" : "ArrowRight" }));
        do await new Promise((resolve) => setTimeout(resolve));
        while (document.querySelector("[aria-label=Differential] [aria-busy=true]"));
      }
    }, count);
  const bytes = async () => {
    await settled(page);
    const own = page.evaluate<number>(`import("./wardcast-app.js").then((app) => app.initSync().memory.buffer.byteLength)`);
    const workers = page.workers().map((worker) => worker.evaluate<number>("wasm_bindgen.initSync().memory.buffer.byteLength"));
    return Promise.all([own, ...workers]);
  };
  await predict(100);
  const before = await bytes();
  await predict(500);
  // Memory grows in steps as it fragments, by far less than a leak of each answer would take.
  (await bytes()).forEach((size, index) => expect(size).toBeLessThanOrEqual((before[index] ?? 0) + 2 ** 20));
});
