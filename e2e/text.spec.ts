// A text forecaster's forecast and chat. With WARDCAST_SMOLLM2 set, the shipped one's too.
import { copyFileSync, mkdirSync } from "node:fs";

import type { Page } from "@playwright/test";

import { TINY, button, cells, companion, drop, expect, figures, fromDisk, panel, runCohort, serve, settled, test, upload } from "./harness";

const CASE = "#case=mild-cognitive-impairment";

/** Asks, and gives each state of the text as it was written. */
async function ask(page: Page, question: string): Promise<string[]> {
  const log = page.getByRole("log");
  const seen = await log.evaluateHandle((log) => {
    const [seen, before] = [new Set<string>(), log.querySelectorAll(".said p").length];
    const note = () => seen.add(log.querySelectorAll(".said p")[before]?.textContent ?? "");
    new MutationObserver(note).observe(log, { subtree: true, childList: true, characterData: true });
    return seen;
  });
  await page.getByLabel("Question").fill(question);
  await button(page, "Ask").click();
  await expect(log.locator(".asked").last()).toHaveText(question);
  await settled(page);
  return seen.evaluate((seen) => [...seen].filter(Boolean));
}

async function forecastAndChat(page: Page, other: string) {
  await expect(panel(page, "MMSE").locator("svg")).toContainText("median");
  await settled(page);
  const medians = (await figures(panel(page, "MMSE"))).filter((row) => row[2]).map((row) => Number(row[2]));
  expect(medians.length > 0 && medians.every((median) => median > 20 && median <= 30), medians.join()).toBe(true);

  const chat = panel(page, "Chat");
  const written = await ask(page, "Which variables matter most?");
  expect(written.length).toBeGreaterThan(2);
  expect(written.at(-1)).toMatch(/^Most important/);
  await expect(chat.locator(".said")).toContainText("Generated text, unverified");
  await expect(chat.locator(".computed").getByRole("row")).toHaveCount(6);

  await ask(page, `Forecast ${other}`);
  await expect(chat.locator("svg")).toContainText(other);
  await expect(chat).toContainText("zero-shot");
}

for (const device of ["cpu", "webgpu"]) {
  test(`${device}: a served text forecaster forecasts and chats, and contacts no hub`, async ({ page }, info) => {
    mkdirSync(info.outputPath("models"));
    copyFileSync(TINY, info.outputPath("models/tiny.safetensors"));
    const server = await serve({ args: ["--models", info.outputPath("models")] });
    const requests: string[] = [];
    page.on("request", (request) => requests.push(request.url()));
    try {
      await page.goto(`${server.url}?device=${device}${CASE}`);
      await page.getByLabel("Run on").selectOption("tiny-text");
      await expect(panel(page, "Chat")).toBeVisible();
      await forecastAndChat(page, "ADAS11");
      await expect(button(page, device === "cpu" ? "Running on the CPU" : "Running on WebGPU")).toBeVisible();
    } finally {
      await server.stop();
    }
    expect(requests.filter((url) => !url.startsWith(server.url) && !url.startsWith("blob:"))).toEqual([]);
  });
}

test("a text forecaster opens from a file, agrees with the companion, and keeps text as text", async ({ page }, info) => {
  const data = info.outputPath("in.csv");
  companion("simulate", "alzheimers", "--patients", "1", "--output", data);
  await page.goto("./");
  await drop(page, fromDisk(TINY), upload("in.csv", fromDisk(data).buffer.toString()));
  await expect(page.getByLabel(/^Model/)).toHaveValue("text-v2");
  const [own, native] = [await runCohort(page), cells(companion("forecast", data, "--model", TINY))];
  expect(own.map((row) => row.slice(0, 4))).toEqual(native.map((row) => row.slice(0, 4)));

  await button(page, native[1]?.[0] ?? "").click();
  await ask(page, "<img src=x>");
  await expect(panel(page, "Chat").locator("img")).toHaveCount(0);
  await page.getByLabel("Origin").press("ArrowLeft");
  await expect(page.getByRole("log")).toBeEmpty();
});

test("smollm2: the one command's address opens a working chat", async ({ page }) => {
  test.skip(!process.env.WARDCAST_SMOLLM2, "needs WARDCAST_SMOLLM2");
  test.setTimeout(900_000);
  const server = await serve({ args: ["--model", "alzheimers-text"] });
  try {
    await page.goto(`${server.url}?model=alzheimers-text${CASE}`);
    await expect(page.getByText(/(Loading|Opening) alzheimers-text/)).toBeVisible();
    await forecastAndChat(page, "APOE4 alleles");
    expect((await ask(page, "How will MMSE change?")).at(-1)).toMatch(/^MMSE is forecast to go from 29/);
  } finally {
    await server.stop();
  }
});
