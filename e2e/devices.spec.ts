// The page against the companion, on wasm SIMD and on WebGPU. Real patients need WARDCAST_DATA.
import { execFileSync } from "node:child_process";
import { readdirSync, writeFileSync } from "node:fs";
import path from "node:path";

import type { Page } from "@playwright/test";

import { ROOT, button, cells, companion, differential, drop, expect, fromDisk, open, panel, runCohort, settled, test } from "./harness";

const DATA = process.env.WARDCAST_DATA;
/** The most that a probability may differ between devices. The CPU rounds activations to integers. */
const PROBABILITY_TOLERANCE = 0.02;
/** The most that a quantile may differ, as a share of the width of its 90% band. */
const BAND_TOLERANCE = 0.05;

interface Next {
  next: { label: string; probability: number }[];
  differential: { label: string; probability: number }[];
}

declare const GPUQueue: { prototype: { submit: (...args: unknown[]) => void } };
interface Counter {
  submissions: number;
}

/** Opens the page on a device. The result asserts that this device did the work since. */
async function start(page: Page, device: string) {
  await page.goto(`./?device=${device}`);
  await differential(page);
  for (const worker of page.workers()) {
    await worker.evaluate(() => {
      const [own, { submit }] = [Object.assign(globalThis, { submissions: 0 }), GPUQueue.prototype];
      GPUQueue.prototype.submit = function (...args) {
        own.submissions++;
        submit.apply(this, args);
      };
    });
  }
  return async () => {
    const counts = page.workers().map((worker) => worker.evaluate(() => (globalThis as unknown as Counter).submissions || 0));
    expect((await Promise.all(counts)).some(Boolean)).toBe(device === "webgpu");
    await expect(button(page, device === "webgpu" ? "Running on WebGPU" : "Running on the CPU")).toBeVisible();
  };
}

function expectNear(actual: number | undefined, expected: number, tolerance: number, what: string) {
  expect(Math.abs((actual ?? NaN) - expected), what).toBeLessThanOrEqual(tolerance);
}

for (const device of ["cpu", "webgpu"]) {
  test(`${device}: the differential agrees with the companion's`, async ({ page }, info) => {
    const file = info.outputPath("in.csv");
    writeFileSync(file, "patient,time,variable,value\na,0,Age,58\na,0,Sex,female\na,0,Pain,pleuritic\na,0,HR,112\n");
    const expectDeviceUsed = await start(page, device);
    await drop(page, fromDisk(file));
    await page.getByLabel(/^Model/).selectOption("chest-pain");
    await button(page, "a").click();
    await page.getByLabel("All diagnoses").check();
    const own = await differential(page);
    const native = JSON.parse(companion("next", file, "--json", "--device", "cpu")) as Next;
    expect(Object.keys(own)).toHaveLength(native.differential.length);
    for (const { label, probability } of native.differential) expectNear(own[label], probability, PROBABILITY_TOLERANCE, label);
    await expectDeviceUsed();
  });

  test(`${device}: a real PhysioNet 2019 stay is forecast`, async ({ page }, info) => {
    test.skip(!DATA, "needs WARDCAST_DATA");
    const [archive, stay] = [path.join(DATA ?? "", "physionet-2019/training_setA.tar.xz"), info.outputPath("p000010.psv")];
    writeFileSync(stay, execFileSync("tar", ["-xOf", archive, "--wildcards", "*p000010.psv"]));
    const expectDeviceUsed = await start(page, device);
    await drop(page, fromDisk(stay));
    await page.getByLabel("As of").fill("20");
    const [own, native] = [await runCohort(page), cells(companion("forecast", stay, "--at", "20", "--device", "cpu"))];
    expect(own.map((row) => row.slice(0, 3))).toEqual(native.map((row) => row.slice(0, 3)));
    native.slice(1).forEach((row, index) => {
      const tolerance = BAND_TOLERANCE * (Number(row[7]) - Number(row[4]));
      for (const column of [3, 5, 6]) expectNear(Number(own[index + 1]?.[column]), Number(row[column]), tolerance, row.join());
    });
    await button(page, "p000010").click();
    await expect(panel(page, "Oxygen saturation").locator("svg")).toContainText("median");
    await expectDeviceUsed();
  });

  test(`${device}: a real MIMIC-IV demo patient is continued`, async ({ page }) => {
    test.skip(!DATA, "needs WARDCAST_DATA");
    const [folder, patient, at] = [path.join(DATA ?? "", "mimic-iv-demo/hosp"), "10000032", "2180-03-23 17:00"];
    const expectDeviceUsed = await start(page, device);
    await button(page, "Your data").click();
    await page.getByLabel("Choose files").setInputFiles(readdirSync(folder).map((name) => path.join(folder, name)));
    await expect(panel(page, "Import report")).toContainText("Patients100");
    await page.getByLabel("As of").fill(at);
    await button(page, patient).click();
    await expect(page.getByText("prism-demo model learned from real patients")).toBeVisible();
    await expect(panel(page, "How it could go on").locator("[data-depth='2']").first()).toBeVisible();

    const lines = companion("next", folder, "--model", path.join(ROOT, "public/models/prism-demo.safetensors"), "--at", at, "--json", "--device", "cpu");
    for (const { label, probability } of (JSON.parse(lines.split("\n").find((line) => line.includes(patient)) ?? "") as Next).next.slice(0, 2)) {
      const row = panel(page, "Likely next steps").getByRole("row").filter({ has: page.getByText(label, { exact: true }) });
      expectNear(parseFloat((await row.locator(".figure").textContent()) ?? "") / 100, probability, PROBABILITY_TOLERANCE, label);
    }
    await expectDeviceUsed();
  });
}

test("after the GPU is lost, the case is kept and finished on the CPU", async ({ page }) => {
  await open(page, "?device=cpu#case=three-pillows&step=2");
  const expected = await differential(page);
  await page.goto("./?device=webgpu#case=three-pillows&step=1");
  await differential(page);
  await page.workers()[0]?.evaluate(`GPUDevice.prototype.createBindGroup = new Proxy(GPUDevice.prototype.createBindGroup, {
    apply: (create, device, args) => (device.destroy(), create.apply(device, args)),
  })`);
  await button(page, "Next").click();
  await expect(button(page, "WebGPU failed: running on the CPU")).toBeVisible();
  await settled(page);
  expect(await differential(page)).toEqual(expected);
});
