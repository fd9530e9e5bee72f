// The user's own files: formats, mappings, bad rows, cohorts and models.
import { truncateSync, writeFileSync } from "node:fs";
import path from "node:path";

import { ROOT, button, cells, companion, differential, drop, expect, fromDisk, open, panel, runCohort, saved, serve, test, upload } from "./harness";

const fixture = (name: string) => path.join(ROOT, "crates/record/tests/fixtures", name);
const values = (rows: string[][]) => rows.map((row) => row.slice(3));

test("one patient gives the same forecast in every format", async ({ page }) => {
  await open(page);
  await drop(page, fromDisk(fixture("patient.csv")));
  const expected = await runCohort(page);
  expect(expected[1]?.slice(0, 2)).toEqual(["7", "2024-03-14 01:00"]);
  for (const name of ["patient.json", "patient.xlsx", "patient.zip", "patient-zstd.parquet"]) {
    await button(page, "Close the data").click();
    await drop(page, fromDisk(fixture(name)));
    expect(values(await runCohort(page)), name).toEqual(values(expected));
  }
});

test("own columns and codes are mapped in the page, and the companion takes that mapping", async ({ page }, info) => {
  const [data, mapping] = [info.outputPath("ward.csv"), info.outputPath("mapping.toml")];
  writeFileSync(data, "Fall;Abnahme;Kurz;Wert\nA1;01.02.2024 08:00;PULS;104\nA1;01.02.2024 09:00;PULS;98,5\n");
  await open(page);
  await drop(page, fromDisk(data));
  await expect(page.getByText("it has no patient column")).toBeVisible();
  for (const [role, column] of Object.entries({ Patient: "Fall", Time: "Abnahme", Variable: "Kurz", Value: "Wert" })) {
    await page.getByLabel(new RegExp(`^${role} column`)).selectOption(column);
  }
  await saved(page, () => button(page, "Save the mapping").click());
  await button(page, "Read again").click();
  await expect(page.getByText("could be day first or month first")).toBeVisible();
  await page.getByLabel("Dates such as").selectOption("Day first");
  await button(page, "Read again").click();
  await page.getByLabel("Read PULS as").fill("Heart rate");
  await button(page, "Read again").click();
  await expect(page.getByText("assumed: PULS in /min")).toBeVisible();

  writeFileSync(mapping, (await saved(page, () => button(page, "Save the mapping").click())).buffer);
  const native = cells(companion("forecast", data, "--mapping", mapping, "--device", "cpu"));
  const own = await runCohort(page);
  expect(own.map((row) => row.slice(0, 3))).toEqual(native.map((row) => row.slice(0, 3)));
  expect(own).toContainEqual(expect.arrayContaining(["A1", "01.02.2024 10:00", "PULS"]));
});

test("bad rows are listed and stop predictions, and the user's text stays text", async ({ page }) => {
  const rows = ["=1+1,0,Age,60,", "=1+1,1,HR,<img src=x>,", "=1+1,2,HR,90,", "child,0,Age,2,", "child,1,HR,120,"];
  await open(page);
  await drop(page, upload("in.csv", `patient,time,variable,value,unit\n${rows.join("\n")}`));
  const report = panel(page, "Import report");
  await expect(report).toContainText(/Rows read5Rows kept4Rows rejected1/);
  await expect(report.getByRole("row").last()).toContainText('in.csv3"<img src=x>" is not a number');
  await expect(button(page, "=1+1")).toBeDisabled();
  await expect(page.getByText("It knows the variables of 4 of the 4 values read.")).toBeVisible();

  await page.getByLabel("Leave the unreadable rows out").check();
  expect(new Set((await runCohort(page)).map(([patient]) => patient))).toEqual(new Set(["patient", "'=1+1"]));
  const notes = await saved(page, () => button(page, "Save the notes and skipped patients").click());
  expect(notes.buffer.toString()).toMatch(/child,"?Skipped: aged 2/);
  await page.getByLabel("Find a patient").fill("CHI");
  await expect(button(page, "=1+1")).toBeHidden();
  await button(page, "child").click();
  await expect(page.getByText("No answer: aged 2").first()).toBeVisible();
});

test("a damaged Parquet file is refused, and the next file is read", async ({ page }) => {
  const { buffer } = fromDisk(fixture("patient-snappy.parquet"));
  await open(page);
  await drop(page, { name: "cut.parquet", buffer: Buffer.concat([buffer.subarray(0, 60).fill(255, 8), buffer.subarray(60)]) });
  await expect(panel(page, "The data was not read")).toContainText("cut.parquet: it is damaged");
  await drop(page, fromDisk(fixture("patient-snappy.parquet")));
  await expect(panel(page, "Import report")).toContainText("Patients1");
});

test("a model that is too large for a browser is refused at once", async ({ page }, info) => {
  const sparse = info.outputPath("large.safetensors");
  writeFileSync(sparse, "");
  truncateSync(sparse, 1.6e9);
  await open(page);
  await button(page, "Your data").click();
  await page.getByLabel("Choose files").setInputFiles(sparse);
  await expect(page.getByRole("alert")).toContainText("it is 1.6 GB, and a browser cannot open more than 1.5 GB");
});

test("a cohort run can be cancelled", async ({ page }) => {
  const rows = Array.from({ length: 20_000 }, (_, id) => `${id},1,HR,80`);
  await open(page);
  await drop(page, upload("in.csv", `patient,time,variable,value\n${rows.join("\n")}`));
  await button(page, "Run every patient").click();
  await expect(page.getByText(/of 20,000 patients/)).toBeVisible();
  await button(page, "Cancel").click();
  await expect(page.getByText(/of 20,000 patients/)).toBeHidden();
  await expect(button(page, "Run every patient")).toBeVisible();
});

test("the user's own model opens from a file or from the server, and a damaged one is refused", async ({ page }) => {
  const file = path.join(ROOT, "public/models/chest-pain.safetensors");
  const { buffer } = fromDisk(file);
  const patient = upload("in.csv", "patient,time,variable,value\na,0,Age,63\na,0.1,ECG,ST elevation");
  await open(page);
  await drop(page, { name: "cut.safetensors", buffer: buffer.subarray(0, -100) });
  await expect(page.getByRole("alert")).toContainText("cut.safetensors: ");
  await drop(page, { name: "ward.safetensors", buffer }, patient);
  await expect(page.getByLabel(/^Model/)).toHaveValue("ward");
  await button(page, "a").click();
  const fromFile = await differential(page);

  const server = await serve({ args: ["--model", file] });
  try {
    await page.goto(server.url);
    await drop(page, patient);
    await page.getByLabel(/^Model/).selectOption("chest-pain (yours)");
    await button(page, "a").click();
    expect(await differential(page)).toEqual(fromFile);
  } finally {
    await server.stop();
  }
});
