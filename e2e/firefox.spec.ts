// Each of the three workers in Firefox. Playwright cannot drive a stock one, so Puppeteer does.

import { launch, type Page } from "puppeteer-core";

import { TINY, test as base, companion, expect } from "./harness";

const test = base.extend<{ firefox: Page }>({
  firefox: async ({ server }, use) => {
    const browser = await launch({ browser: "firefox", executablePath: process.env.FIREFOX });
    const page = await browser.newPage();
    await page.goto(server.url);
    await use(page);
    await browser.close();
  },
});
test.skip(!process.env.FIREFOX, "needs FIREFOX");

const press = (page: Page, name: string) => page.locator(`::-p-xpath(//button[.="${name}"])`).click();
const shows = (page: Page, selector: string, text: string) =>
  expect.poll(() => page.$$eval(selector, (all) => all.map((own) => own.textContent).join())).toContain(text);

test("firefox: a case is stepped through to its diagnosis", async ({ firefox }) => {
  await shows(firefox, '[aria-label="How it could go on"]', "64 of 64 samples");
  for (let step = 0; step < 5; step++) await press(firefox, "Next");
  await shows(firefox, "[aria-busy=false] [data-diagnosis]:first-child", "NSTEMI");
});

test("firefox: a patient from a file is forecast by a text forecaster, which chats", async ({ firefox }, info) => {
  const data = info.outputPath("in.csv");
  companion("simulate", "alzheimers", "--patients", "1", "--output", data);
  const picker = await firefox.waitForSelector("input[type=file]");
  await picker?.uploadFile(TINY, data);
  await press(firefox, "memory-0");
  await shows(firefox, '[aria-label="MMSE"] svg', "median");
  await press(firefox, "Which variables matter most?");
  await shows(firefox, ".said", "Most important");
});
