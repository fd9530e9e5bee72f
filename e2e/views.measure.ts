// Times each view from a click until nothing in it is busy, on a usual input and on one ten times as large.
import { writeFileSync } from "node:fs";

import type { Page } from "@playwright/test";

import { button, companion, expect, menu, open, panel, runCohort, test } from "./harness";

async function time(page: Page, name: string, action: () => Promise<unknown>) {
  const start = performance.now();
  await action();
  await page.evaluate(async () => {
    do await new Promise(requestAnimationFrame);
    while (document.querySelector("[aria-busy=true]"));
  });
  console.log(`${name}: ${(performance.now() - start).toFixed(0)} ms`);
}

async function load(page: Page, file: string, model: string) {
  await open(page);
  await button(page, "Your data").click();
  await page.getByLabel("Choose files").setInputFiles(file);
  await page.getByLabel(/^Model/).selectOption(model);
  await expect(panel(page, "Import report")).toBeVisible();
}

test("a lesson's views", async ({ page }) => {
  await open(page);
  await time(page, "Tokens and attention", () => page.getByLabel("Show tokens and attention").check());
  await time(page, "Present", () => button(page, "Present").click());
  await button(page, "End").click();
  await time(page, "Share", () => menu(page, "Share by link"));
  await button(page, "Close").click();
  await time(page, "A forecast case", () => page.getByLabel("Case", { exact: true }).selectOption({ label: "Starting docetaxel" }));
});

for (const times of [1, 10]) {
  for (const model of ["chest-pain", "lung-cancer"]) {
    test(`${100 * times} ${model} patients`, async ({ page }, info) => {
      const file = info.outputPath("cohort.csv");
      companion("simulate", model, "--patients", String(100 * times), "--seed", "91", "--output", file);
      await load(page, file, model);
      await time(page, "Search", () => page.getByLabel("Find a patient").fill("7"));
      await page.getByLabel("Find a patient").clear();
      await time(page, "Run every patient, and save", () => runCohort(page));
    });
  }

  for (const [model, events] of [["chest-pain", 40], ["icu", 300]] as const) {
    test(`one ${model} patient with ${events * times} events`, async ({ page }, info) => {
      const usual = [["HR", 80], ["SpO2", 90], ["Resp", 15], ["SBP", 120], ["DBP", 70]] as const;
      const round = (_: unknown, n: number) => usual.map(([name, value]) => `a,${n / 2},${name},${value + (n % 7)}\n`).join("");
      const file = info.outputPath("one.csv");
      writeFileSync(file, `patient,time,variable,value\na,0,Age,63\n${Array.from({ length: (events * times) / 5 }, round).join("")}`);
      await load(page, file, model);
      await time(page, "Open the patient", async () => {
        await button(page, "a").click();
        await page.getByRole("heading", { name: "Patient a" }).waitFor();
      });
    });
  }
}
