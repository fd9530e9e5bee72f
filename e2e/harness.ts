// The server, the companion and the page actions that the tests share.
import { spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import path from "node:path";

import { test as base, expect, type Locator, type Page } from "@playwright/test";

export { expect };
export const ROOT = path.join(import.meta.dirname, "..");
export const SITE = path.join(ROOT, "dist/site");
/** A text forecaster that is small enough for any test. */
export const TINY = path.join(ROOT, "companion/tests/fixtures/text-v2.safetensors");
const COMPANION = process.env.WARDCAST ?? path.join(ROOT, "target/release/wardcast");

export interface Server {
  url: string;
  /** A line for each request, such as `GET /style.css 200`. */
  log: string[];
  stop: () => Promise<unknown>;
}

export async function serve({ site = SITE, port = "0", args = [] as string[] } = {}): Promise<Server> {
  const child = spawn(COMPANION, ["serve", "--site", site, "--port", port, "--log", ...args]);
  const log: string[] = [];
  child.stderr.on("data", (lines: Buffer) => log.push(...lines.toString().split("\n").filter(Boolean)));
  const [greeting] = (await once(child.stdout, "data")) as [Buffer];
  const ended = once(child, "exit");
  const stop = () => {
    child.kill();
    return ended;
  };
  return { url: /http\S+/.exec(greeting.toString())?.[0] ?? "", log, stop };
}

/** What the companion prints. Status 3 says only that it skipped some patients. */
export function companion(...args: string[]): string {
  const { status, stdout, stderr } = spawnSync(COMPANION, args, { encoding: "utf8" });
  expect([0, 3], stderr).toContain(status);
  return stdout;
}

export const test = base.extend<object, { server: Server }>({
  server: [
    // eslint-disable-next-line no-empty-pattern -- Playwright reads a fixture's needs from this pattern.
    async ({}, use) => {
      const server = await serve();
      await use(server);
      await server.stop();
    },
    { scope: "worker" },
  ],
  baseURL: ({ server }, use) => use(server.url),
  page: async ({ page }, use) => {
    const faults: string[] = [];
    page.on("pageerror", (error) => faults.push(error.message));
    await use(page);
    expect(faults.filter((fault) => fault !== "on purpose")).toEqual([]);
  },
});

export const panel = (page: Page, name: string) => page.getByRole("region", { name, exact: true });
export const button = (within: Page | Locator, name: string | RegExp) => within.getByRole("button", { name, exact: true });

/** Waits until every answer on the page is current. */
export async function settled(page: Page) {
  await page.evaluate(() => new Promise(requestAnimationFrame));
  await expect(page.locator("main")).toBeVisible();
  await expect(page.locator("[aria-busy=true]")).toHaveCount(0);
}

export async function open(page: Page, address = "") {
  await page.goto(`./${address}`);
  await settled(page);
}

/** The probability of each diagnosis in view, the likeliest first. */
export async function differential(page: Page): Promise<Record<string, number>> {
  await page.evaluate(() => new Promise(requestAnimationFrame));
  const rows = panel(page, "Differential").locator("[aria-busy=false] [data-diagnosis]");
  await expect(rows.first()).toBeVisible();
  return rows.evaluateAll((rows: HTMLElement[]) =>
    Object.fromEntries(rows.map(({ dataset }) => [dataset.diagnosis ?? "", Number(dataset.probability)])),
  );
}

export async function addFinding(page: Page, search: string, value?: string) {
  await page.getByLabel("Add a finding").fill(search);
  await page.keyboard.press("Enter");
  if (value !== undefined) await enterValue(page, value);
}

export async function enterValue(page: Page, value: string) {
  await page.getByLabel("Value").fill(value);
  await page.getByLabel("Value").press("Enter");
}

export async function menu(page: Page, item: string) {
  await page.locator("summary", { hasText: "Lesson" }).click();
  await button(page, item).click();
}

export interface Upload {
  name: string;
  buffer: Buffer;
}

export const upload = (name: string, text: string): Upload => ({ name, buffer: Buffer.from(text) });
export const fromDisk = (file: string): Upload => ({ name: path.basename(file), buffer: readFileSync(file) });

/** Drops files on the page, as a user would. */
export async function drop(page: Page, ...files: Upload[]) {
  const encoded = files.map(({ name, buffer }) => ({ name, base64: buffer.toString("base64") }));
  await page.locator("main").evaluate((main, files) => {
    const dataTransfer = new DataTransfer();
    for (const { name, base64 } of files) {
      dataTransfer.items.add(new File([Uint8Array.from(atob(base64), (byte) => byte.charCodeAt(0))], name));
    }
    main.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
  }, encoded);
}

/** The file that `action` makes the page save. */
export async function saved(page: Page, action: () => Promise<unknown>): Promise<Upload> {
  const [download] = await Promise.all([page.waitForEvent("download"), action()]);
  return { name: download.suggestedFilename(), buffer: readFileSync(await download.path()) };
}

/** Runs every imported patient, and gives the rows of the results. */
export async function runCohort(page: Page): Promise<string[][]> {
  await button(page, "Run every patient").click();
  return cells((await saved(page, () => button(page, "Save the results as CSV").click())).buffer.toString());
}

export const cells = (csv: string) => csv.trim().split(/\r?\n/).map((line) => line.split(","));

/** The rows of a chart's table form. */
export async function figures(chart: Locator): Promise<string[][]> {
  await button(chart, "Table").click();
  const rows = chart.locator(".grid tbody tr");
  await expect(rows.first()).toBeVisible();
  const text = await rows.evaluateAll((rows) => rows.map((row) => [...row.children].map((cell) => cell.textContent)));
  await button(chart, "Table").click();
  return text;
}

export const example = (name: string) => fromDisk(path.join(import.meta.dirname, "fixtures", name));
export const chooseCase = (page: Page, label: string) => page.getByLabel("Case", { exact: true }).selectOption({ label });
export const savedText = async (page: Page, action: () => Promise<unknown>) => (await saved(page, action)).buffer.toString();

/** Whether the page would ask before it closes. */
export const warnsOnClose = (page: Page) => page.evaluate(() => !dispatchEvent(new Event("beforeunload", { cancelable: true })));
