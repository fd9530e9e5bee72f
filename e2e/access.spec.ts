// Every view, at three widths and in both schemes. SCREENSHOTS names a folder to save them in.
import { AxeBuilder } from "@axe-core/playwright";
import type { Page } from "@playwright/test";

import { addFinding, button, chooseCase, drop, expect, menu, open, settled, test, upload } from "./harness";

const press = (page: Page, name: string) => button(page, name).click();

/** Each starts from the one before. */
const VIEWS: Record<string, (page: Page) => Promise<unknown>> = {
  case: (page) => press(page, "4 ECG"),
  "what-if": async (page) => {
    await addFinding(page, "pleuritic");
    await page.getByLabel("Show tokens and attention").check();
    await press(page, "Change Age: 71 years");
  },
  ballot: (page) => press(page, "Present"),
  revealed: (page) => press(page, "Unstable angina"),
  forecast: async (page) => {
    await press(page, "End");
    await chooseCase(page, "Starting docetaxel");
    await page.getByLabel("Show what happened").check();
  },
  writing: async (page) => {
    await chooseCase(page, "Three pillows");
    await menu(page, "Copy to my lesson");
  },
  share: (page) => menu(page, "Share by link"),
  data: async (page) => {
    await press(page, "Close");
    await drop(page, upload("ward.csv", "patient,time,variable,value\nA17,0,Age,66\nA17,1,HR,97\nA17,2,HR,fast\nB4,1,SpO2,93\n"));
    await button(page, "A17").waitFor();
  },
};

test("no view has a serious accessibility fault or overflows", async ({ page }) => {
  test.slow();
  await open(page);
  for (const [view, show] of Object.entries(VIEWS)) {
    await show(page);
    await settled(page);
    for (const width of [360, 1920, 1280]) {
      await page.setViewportSize({ width, height: width === 1920 ? 1080 : 800 });
      for (const colorScheme of ["dark", "light"] as const) {
        const name = `${view}-${width}-${colorScheme}`;
        await page.emulateMedia({ colorScheme });
        const { violations } = await new AxeBuilder({ page }).setLegacyMode().analyze();
        const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
        expect.soft(serious.map(({ id, nodes }) => `${id}: ${nodes[0]?.html}`), name).toEqual([]);
        expect.soft(await page.evaluate(() => document.documentElement.scrollWidth), name).toBeLessThanOrEqual(width);
        if (process.env.SCREENSHOTS) await page.screenshot({ path: `${process.env.SCREENSHOTS}/${name}.png`, fullPage: true });
      }
    }
  }
});

test("a finding can be reached, changed and undone by keyboard alone", async ({ page }) => {
  await open(page);
  const age = button(page, "Change Age: 71 years");
  for (let tabs = 0; tabs < 30 && !(await age.evaluate((age) => age === document.activeElement)); tabs++) {
    await page.keyboard.press("Tab");
  }
  await page.keyboard.press("Enter");
  await expect(page.getByLabel("Value")).toBeFocused();
  await page.keyboard.type("30\n");
  await expect(button(page, "Change Age: 30 years")).toBeVisible();
  await page.keyboard.press("Control+z");
  await expect(age).toBeVisible();
});
