// The service worker's updates, and what happens when it has no room.
import { appendFileSync, cpSync, readFileSync, writeFileSync } from "node:fs";
import path from "node:path";

import type { Page } from "@playwright/test";

import { SITE, differential, expect, open, serve, test } from "./harness";

test.use({ serviceWorkers: "allow" });

const modelSize = (page: Page) => page.evaluate(async () => (await (await fetch("models/icu.safetensors")).blob()).size);

test("an open tab keeps its own build's models, and the next visit has the new ones", async ({ page, context }, info) => {
  const site = info.outputPath("site");
  cpSync(SITE, site, { recursive: true });
  appendFileSync(path.join(site, "models/icu.safetensors"), "!");
  const script = path.join(site, "service-worker.js");
  writeFileSync(script, readFileSync(script, "utf8").replace('"version":"', '"version":"next-'));

  let server = await serve();
  try {
    await page.goto(server.url);
    await page.waitForFunction(() => navigator.serviceWorker.controller);
    const size = await modelSize(page);
    await server.stop();
    server = await serve({ site, port: new URL(server.url).port });
    await expect.poll(() => page.evaluate(async () => Boolean((await (await navigator.serviceWorker.ready).update()).waiting))).toBe(true);
    expect(await modelSize(page)).toBe(size);

    await page.close();
    await expect(async () => {
      const next = await context.newPage();
      await next.goto(server.url);
      expect(await modelSize(next).finally(() => next.close())).toBe(size + 1);
    }).toPass();
  } finally {
    await server.stop();
  }
});

test("with its storage full, the page still works online", async ({ page, context, server }) => {
  const session = await context.newCDPSession(page);
  await session.send("Storage.overrideQuotaForOrigin", { origin: new URL(server.url).origin, quotaSize: 1000 });
  await open(page);
  const state = await page.evaluate(async () => {
    const { installing } = await navigator.serviceWorker.register("service-worker.js");
    await new Promise((resolve) => installing?.addEventListener("statechange", resolve));
    return installing?.state;
  });
  expect(state).toBe("redundant");
  await page.reload();
  expect((await differential(page)).NSTEMI).toBeGreaterThan(0);
});
