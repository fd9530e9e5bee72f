// A mapping, a model, a cohort run and a patient live and die with their file.
import { writeFileSync } from "node:fs";
import path from "node:path";

import type { Page } from "@playwright/test";

import { ROOT, button, cells, companion, differential, drop, example, expect, fromDisk, open, panel, runCohort, savedText, settled, test, upload, warnsOnClose } from "./harness";

const MOLAR = upload("molar.csv", "patient,time,variable,value\nm,03/04/2024 08:00,Age,60\nm,03/04/2024 08:00,Glucose,5.5\n");
const WARD = upload("ward.csv", "patient,time,variable,value\na,0,Age,61\na,1,HR,80\na,2,HR,90\nb,1,HR,70\n");
const ICU = fromDisk(path.join(ROOT, "public/models/icu.safetensors"));

async function readAgain(page: Page) {
  await button(page, "Read again").click();
  await expect(panel(page, "Reading…")).toBeHidden();
}

async function openPatient(page: Page, id: string) {
  await button(page, id).click();
  await expect(page.getByRole("heading", { level: 1 })).toHaveText(`Patient ${id}`);
}

for (const [ending, end] of Object.entries({ closed: (page: Page) => button(page, "Close the data").click(), replaced: () => Promise.resolve() })) {
  test(`a mapping and a model do not outlive data that is ${ending}`, async ({ page }) => {
    await open(page);
    await drop(page, MOLAR, upload("m.toml", 'format = 1\ndate_order = "day-first"\ntime_unit = "days"\nignore = ["HR"]\n'));
    await page.getByLabel("Unit of Glucose").fill("mmol/L");
    await readAgain(page);
    await page.getByLabel(/^Model/).selectOption("alzheimers");
    await expect(page.getByText("The alzheimers model")).toBeVisible();
    await end(page);

    await drop(page, example("us.csv"));
    await expect(page.getByText("could be day first or month first")).toBeVisible();
    await page.getByLabel("Dates such as").selectOption("Month first");
    await readAgain(page);
    await expect(page.getByLabel(/^Model/)).toHaveValue("icu");
    await openPatient(page, "u1");
    await expect(button(page, "Change Glucose: 110 mg/dL")).toBeVisible();

    await drop(page, example("mins.csv"));
    expect((await runCohort(page))[1]?.slice(0, 2)).toEqual(["m1", "180"]);
    await expect(panel(page, "Import report")).toContainText("Events4");
  });
}

test("a mapping that is dropped first waits for the next file, and for that one only", async ({ page }) => {
  await open(page);
  await drop(page, upload("M.TOML", 'format = 1\nignore = ["HR"]\n'));
  await expect(page.getByText("The next data that you open will use your mapping.")).toBeVisible();
  await drop(page, WARD);
  await expect(panel(page, "Import report")).toContainText("Events1");
  await drop(page, WARD);
  await expect(panel(page, "Import report")).toContainText("Events4");
});

test("the page and the companion both read data with a model's own mapping", async ({ page }, info) => {
  const file = (name: string) => info.outputPath(name);
  const rows = Array.from({ length: 300 }, (_, id) => [0, 1, 2, 3].map((hour) => `${id},${hour},Krea,${80 + ((id * 7 + hour) % 40)}`));
  writeFileSync(file("all.csv"), `Fall,time,variable,value\n${rows.flat().join("\n")}`);
  writeFileSync(file("task.toml"), `format = 1
    kind = "forecast"
    card = { name = "ward" }
    targets = ["Creatinine"]
    time_unit = "hours"
    step = 1
    history = 2
    horizon = 2
    origin = { time = 1 }
    mapping = { columns = { patient = "Fall" }, variables = { Krea = { name = "Creatinine", unit = "umol/L" } } }`);
  companion("train", file("all.csv"), "--task", file("task.toml"), "--steps", "5", "--device", "cpu", "--output", file("run"));
  companion("export", file("run"), "--output", file("ward.safetensors"));
  writeFileSync(file("one.csv"), "Fall,time,variable,value\na,0,Krea,90\na,1,Krea,95\n");
  const native = cells(companion("forecast", file("one.csv"), "--model", file("ward.safetensors"), "--device", "cpu"));
  const expectAgreement = async () => {
    await expect(page.getByText("Read with the mapping that the model holds.")).toBeVisible();
    const rounded = (rows: string[][]) => rows.map((row) => row.map((cell) => (Number(cell) ? Math.round(Number(cell)) : cell)));
    expect(rounded(await runCohort(page))).toEqual(rounded(native));
  };
  expect(native[1]?.at(-1)).toBe("umol/L");

  await open(page);
  await drop(page, fromDisk(file("ward.safetensors")), fromDisk(file("one.csv")));
  await expectAgreement();
  await drop(page, fromDisk(file("one.csv")));
  await expect(page.getByText("it has no patient column")).toBeVisible();
  await page.getByLabel(/^Model/).selectOption("ward");
  await expectAgreement();
  await page.getByLabel(/^Model/).selectOption("icu");
  await expect(page.getByText("it has no patient column")).toBeVisible();
});

test("editing one variable changes no other, and keeps a unit that the file gives", async ({ page }) => {
  await open(page);
  await drop(page, example("spec.csv"));
  await page.getByLabel("Unit of Creatinine [serum]").fill("umol/L");
  await page.getByLabel("Unit of Glucose [serum]").fill("mmol/L");
  await readAgain(page);
  await openPatient(page, "a");
  await expect(page.locator("button.finding", { hasText: "Creatinine" })).toHaveText([/^Creatinine1\.018 mg\/dL/, /urine.*3500/]);

  await drop(page, example("dupvar.csv"));
  await page.getByLabel("Read Lymphocytes [%] as").fill("Lymphocyte share");
  await readAgain(page);
  await openPatient(page, "1");
  for (const finding of [/Change Lymphocyte share: 25%/, /Change Lymphocytes: 1\.8/]) await expect(button(page, finding)).toBeVisible();

  await drop(page, example("wideunits.csv"), upload("m.toml", 'format = 1\ncolumns = { patient = "Nr", time = "Datum" }'));
  await page.getByLabel(/^Read Kreatinin/).fill("Creatinine");
  await readAgain(page);
  await openPatient(page, "1");
  await expect(button(page, "Change Creatinine: 0.509 mg/dL")).toBeVisible();
});

test("the report names the columns and the patients that were left out", async ({ page }) => {
  await open(page);
  await drop(page, example("wideresult.csv"));
  await expect(page.getByLabel("Read Creatinine as")).toBeVisible();
  await page.getByText("Leave columns out").click();
  await page.getByRole("checkbox", { name: "Heart rate" }).check();
  await readAgain(page);
  await openPatient(page, "1");
  await expect(button(page, /Change Creatinine/)).toHaveCount(2);
  await expect(button(page, /Change Heart rate/)).toHaveCount(0);

  await drop(page, upload("in.csv", "patient,time,variable,value\nkept,1,HR,80\nlost,1,HR,NA"));
  await expect(panel(page, "Import report")).toContainText(/left out: lost/);
  await runCohort(page);
  expect(await savedText(page, () => button(page, "Save the notes and skipped patients").click())).toMatch(/left out: lost/);
});

test("a corrected result is marked, and the rules read the correction", async ({ page }) => {
  await open(page);
  await drop(page, upload("in.csv", "patient,time,known,variable,value,unit\na,0,0,ECG,normal,\na,1,1,hs-TnT,90,ng/L\na,1,2,hs-TnT,9,ng/L"));
  await openPatient(page, "a");
  await expect(button(page, "Change hs-troponin T: 90 ng/L")).toContainText("since corrected");
  await expect(panel(page, "Decision rules")).toContainText("Needs the 1-hour value");
  await page.getByLabel("Moment in the record").press("ArrowLeft");
  await expect(panel(page, "Decision rules")).toContainText("Rule in");
});

test("saved results name their unit, as the companion's do", async ({ page }) => {
  await open(page);
  await drop(page, example("mixed.csv"));
  const rows = await runCohort(page);
  const native = cells(companion("forecast", path.join(ROOT, "e2e/fixtures/mixed.csv"), "--device", "cpu"));
  const labels = (rows: string[][]) => rows.map((row) => [...row.slice(0, 3), row[8]]);
  expect(labels(rows)).toEqual(labels(native));
  const [, , , value, , , , , unit] = rows.find(([patient, , variable]) => patient === "a" && variable === "Creatinine") ?? [];
  expect([Math.round(Number(value)), unit]).toEqual([2, "mg/dL"]);
});

test("a cohort run names the findings that the model left out", async ({ page }) => {
  await open(page);
  await drop(page, example("cp.csv"));
  expect((await runCohort(page))[1]?.at(-1)).toBe("1");
  const leftOut = /unknown to the model, and left out: ECG: STEMI anterior; TnT hs 900 ng\/L/;
  await expect(page.getByLabel("Notes on the patients")).toContainText(leftOut);
  const notes = await savedText(page, () => button(page, "Save the notes and skipped patients").click());
  expect(notes).toMatch(leftOut);
  expect(notes).toMatch(/Run on chest-pain, as of each patient's last event.*simulated/);
});

test("a patient goes with the reading that gave them", async ({ page }) => {
  await open(page);
  for (const change of [() => readAgain(page), () => drop(page, example("mins.csv")), () => button(page, "Close the data").click()]) {
    await drop(page, WARD);
    await openPatient(page, "a");
    await button(page, "Your data").click();
    await change();
    await button(page, "Back to the case").click();
    await expect(page.getByRole("heading", { level: 1 })).toHaveText("Tightness on the stairs");
    await expect(page.getByRole("option", { name: "Patient a" })).toHaveCount(0);
  }
});

test("a cohort run outlasts a look at a patient, a new moment and a new model", async ({ page }) => {
  const rows = Array.from({ length: 400 }, (_, id) => `p${id},1,HR,80\np${id},5,HR,90`);
  await open(page);
  await drop(page, upload("in.csv", `patient,time,variable,value\n${rows.join("\n")}`));
  await page.getByLabel("As of").fill("3");
  await button(page, "Run every patient").click();
  await openPatient(page, "p0");
  await button(page, "Your data").click();
  await page.getByLabel("As of").fill("4");
  await page.getByLabel(/^Model/).selectOption("lung-cancer");
  await expect(page.getByText("400 of 400 patients, 0 skipped. Run on icu, as of 3.")).toBeVisible();
  expect(await warnsOnClose(page)).toBe(true);
  expect(cells(await savedText(page, () => button(page, "Save the results as CSV").click()))[1]?.slice(0, 2)).toEqual(["p0", "4"]);
  expect(await warnsOnClose(page)).toBe(false);
});

test("the population on screen is the record's own, and can be changed", async ({ page }) => {
  await open(page);
  await drop(page, upload("in.csv", "patient,time,variable,value\na,0,Age,60\na,0,Population,rich in rare disease\na,0,ECG,normal"));
  await openPatient(page, "a");
  await expect(page.getByRole("combobox", { name: "Population" })).toHaveValue("rich in rare disease");
  const enriched = await differential(page);
  await page.getByRole("combobox", { name: "Population" }).selectOption("general emergency department");
  expect((await differential(page))["Aortic dissection"]).toBeLessThan(enriched["Aortic dissection"] ?? 0);
});

test("a file that will not open costs nothing that is open", async ({ page }) => {
  await open(page);
  await drop(page, WARD, { name: "mine.safetensors", buffer: ICU.buffer });
  const results = await runCohort(page);

  await drop(page, { name: "mine.safetensors", buffer: ICU.buffer.subarray(0, -100) });
  await expect(page.getByRole("alert")).toContainText("mine.safetensors: ");
  await expect(page.getByLabel(/^Model/)).toHaveValue("mine");
  await drop(page, { name: "weights.pt", buffer: Buffer.from([0x80, 2, 0x8a, 0, 0, 0xff, 0xfc]) });
  await expect(panel(page, "The data was not read")).toContainText("ward.csv is still open.");
  await button(page, "Go back to it").click();
  await expect(page.getByText("2 of 2 patients")).toBeVisible();

  await page.getByLabel(/^Time column/).selectOption("variable");
  await readAgain(page);
  await button(page, "Go back to it").click();
  expect(await runCohort(page)).toEqual(results);
  await openPatient(page, "a");
  await settled(page);
  await expect(panel(page, "Heart rate").locator("svg")).toContainText("median");
});
