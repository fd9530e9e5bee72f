// Nothing about a patient leaves the tab or stays behind in the browser.
import { once } from "node:events";
import { existsSync } from "node:fs";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import path from "node:path";

import type { Page } from "@playwright/test";

import { SITE, addFinding, button, drop, expect, open, panel, runCohort, saved, serve, settled, test, upload } from "./harness";

const ID = "Zyx-70415";
const DATA = upload("ward.csv", `patient,time,variable,value\n${ID},0,Age,66\n${ID},1,HR,97\n${ID},2,SpO2,93\n`);

/** Imports, predicts, edits and exports. */
async function work(page: Page) {
  await drop(page, DATA);
  const rows = await runCohort(page);
  await button(page, ID).click();
  await settled(page);
  await addFinding(page, "magnesium", "1.4");
  await settled(page);
  await saved(page, () => button(panel(page, "Heart rate"), "PNG").click());
  return rows;
}

test.describe(() => {
  test.use({ serviceWorkers: "allow" });

  test("every request is a GET for a shipped file, it all works offline, and nothing is stored", async ({ page, context }) => {
    const server = await serve();
    const [requests, said]: [string[], string[]] = [[], []];
    context.on("request", (request) => requests.push(`${request.method()} ${request.url()}`));
    context.on("console", (message) => said.push(message.text()));
    const isShipped = (file: string) => existsSync(path.join(SITE, file));
    let online;
    try {
      await page.goto(server.url);
      online = await work(page);
      await page.waitForFunction(() => navigator.serviceWorker.controller);
    } finally {
      await server.stop();
    }
    await page.locator("summary", { hasText: "Lesson" }).click();
    await expect(button(page, /Share|Save this|Copy to/)).toHaveCount(0);
    expect(new URL(page.url()).hash).toBe("");
    expect(await page.title()).toBe("Wardcast");

    const fetched = requests.filter((request) => !/^GET (blob|data):/.test(request));
    expect(Math.min(fetched.length, server.log.length)).toBeGreaterThan(10);
    expect(fetched.filter((request) => !isShipped(request.replace(`GET ${server.url}`, "")))).toEqual([]);
    expect(server.log.filter((line) => !isShipped(/^GET (\S+) (200|304)$/.exec(line)?.[1] ?? "none"))).toEqual([]);

    await context.setOffline(true);
    await page.reload();
    await settled(page);
    expect(await work(page)).toEqual(online);

    const stored = await page.evaluate(async () => {
      const cached = await Promise.all((await caches.keys()).map(async (name) => (await caches.open(name)).keys()));
      const folder = (await navigator.storage.getDirectory()) as unknown as { keys(): AsyncIterator<string> };
      const others = [localStorage.length, sessionStorage.length, (await indexedDB.databases()).length, document.cookie.length];
      return { cached: cached.flat().map(({ url }) => new URL(url).pathname), others, noFiles: (await folder.keys().next()).done, state: history.state as unknown };
    });
    expect(stored).toMatchObject({ others: [0, 0, 0, 0], noFiles: true, state: null });
    expect(stored.cached.filter((file) => !isShipped(file))).toEqual([]);
    expect([...said, ...requests].filter((text) => text.includes(ID))).toEqual([]);
  });
});

test("the page's own policy stops it and its workers from reaching another server", async ({ page }) => {
  let hits = 0;
  const other = createServer((_, response) => response.end(String(++hits))).listen(0, "127.0.0.1");
  await once(other, "listening");
  const url = `http://127.0.0.1:${(other.address() as AddressInfo).port}/`;
  // As on a static host, which sends no policy in its headers.
  await page.route("**/*", async (route) => {
    const response = await route.fetch();
    await route.fulfill({ response, headers: { "content-type": response.headers()["content-type"] ?? "" } });
  });
  try {
    await open(page);
    await drop(page, DATA);
    await expect(button(page, ID)).toBeVisible();
    expect(await page.locator("head > :first-child").getAttribute("content")).toMatch(/default-src 'none'.*form-action 'none'; base-uri 'none'/);
    const attempt = (url: string) => fetch(url, { mode: "no-cors" }).then(() => "reached", () => "refused");
    const outcomes = await Promise.all([page.evaluate(attempt, url), ...page.workers().map((worker) => worker.evaluate(attempt, url))]);
    expect(outcomes.length).toBeGreaterThan(3);
    expect(new Set(outcomes)).toEqual(new Set(["refused"]));
    expect(await (await fetch(url)).text()).toBe("1");
  } finally {
    other.close();
  }
});

test("the site works under a sub-path", async ({ page, server }) => {
  await page.route("**/*", async (route) => {
    const [, file] = route.request().url().split("/courses/wardcast/");
    await (file === undefined ? route.abort() : route.fulfill({ response: await route.fetch({ url: server.url + file }) }));
  });
  await open(page, "courses/wardcast/");
  await expect(page.getByText("64 of 64 samples")).toBeVisible();
});
