// The forecast view, on the shipped example patients.
import type { Locator, Page } from "@playwright/test";

import { button, expect, figures, open, panel, settled, test } from "./harness";

/** The forecast's rows as [time, measured, median, 5%, 25%, 75%, 95%]. */
async function bands(chart: Locator) {
  return (await figures(chart)).filter((row) => row[2]).map((row) => row.map(Number));
}

const width = (rows: number[][]) => rows.reduce((sum, row) => sum + (row[6] ?? 0) - (row[3] ?? 0), 0);

/** Drags across a chart, between two shares of its width. */
async function drag(page: Page, chart: Locator, from: number, to: number) {
  await chart.scrollIntoViewIfNeeded();
  const box = await chart.locator(".chart").boundingBox();
  if (!box) throw new Error("the chart is not on screen");
  await page.mouse.move(box.x + from * box.width, box.y + box.height / 2);
  await page.mouse.down();
  await page.mouse.move(box.x + to * box.width, box.y + box.height / 3, { steps: 4 });
  await page.mouse.up();
}

test("an ICU forecast has bands, chances, samples, inputs and a movable origin", async ({ page }) => {
  await open(page, "#case=a-day-into-pneumonia");
  await expect(page.getByText("learned from real patients")).toBeVisible();
  const pulse = panel(page, "Heart rate");
  for (const label of ["median", "usual range", "last value"]) await expect(pulse.locator("svg")).toContainText(label);
  const whole = await bands(pulse);
  expect(whole.map(([time]) => time)).toEqual(Array.from({ length: 24 }, (_, hour) => 25 + hour));
  expect(whole.every(([, measured]) => measured === 0)).toBe(true);

  await page.getByLabel("Show what happened").check();
  expect((await bands(pulse)).some(([, measured]) => measured)).toBe(true);
  await page.getByLabel("Single samples").check();
  await expect(pulse.locator("[data-layer=sample]")).toHaveCount(12);
  await pulse.getByLabel("Threshold").fill("20");
  await page.keyboard.press("Tab");
  await expect(pulse).toContainText("Ever above 20100% ±");
  await expect(panel(page, "Inputs that matter most").getByRole("row")).toHaveCount(6);

  await page.getByText("Hide data from the model").click();
  await button(page, "Hide all").click();
  await settled(page);
  expect(width(await bands(pulse))).toBeGreaterThan(width(whole));
  await expect(page.getByText("whole, unchanged record")).toBeVisible();
  await button(page, "Hide none").click();

  await drag(page, pulse, 0.45, 0.25);
  await settled(page);
  const start = (await bands(pulse))[0]?.[0] ?? NaN;
  expect(start).toBeLessThan(20);
  await page.getByLabel("Origin").press("ArrowRight");
  await settled(page);
  expect((await bands(pulse))[0]?.[0]).toBe(start + 1);
});

test("therapies can be compared, and any measured variable forecast zero-shot", async ({ page }) => {
  await open(page, "#case=starting-docetaxel");
  const neutrophils = panel(page, "Neutrophils");
  await expect(neutrophils.locator("svg")).toContainText("therapy");
  await page.getByLabel("Compare with the therapy").selectOption("pembrolizumab");
  await expect(neutrophils.locator("svg")).toContainText("compared");
  await expect(page.getByText("association in the training data, not an effect")).toBeVisible();

  await page.getByLabel("Add a chart").selectOption("Performance status");
  await expect(panel(page, "Performance status")).toContainText("Zero-shot");
  await button(page, "SI").click();
  await expect(panel(page, "Hemoglobin").locator("svg")).toContainText("(g/L)");
});

test("the class draws its trajectory before it sees the model's and the truth", async ({ page }) => {
  await open(page, "#case=mild-dementia");
  await button(page, "Present").click();
  const chart = panel(page, "MMSE");
  await expect(chart.locator("svg")).toContainText("MMSE");
  await expect(chart.locator("svg")).not.toContainText(/median|observed/);
  await drag(page, chart, 0.2, 0.5);
  await page.keyboard.press("ArrowRight");
  for (const label of ["the class", "median", "observed"]) await expect(chart.locator("svg")).toContainText(label);
});
