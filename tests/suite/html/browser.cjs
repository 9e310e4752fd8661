// node browser.cjs PLAYWRIGHT CHROMIUM PAGE EXPECTED SCENARIO...
// Runs each scenario in a fresh window. A message in the console, or a request, fails it.
const assert = require("node:assert/strict");
const { pathToFileURL } = require("node:url");

const [playwright, executablePath, file, expected, ...names] = process.argv.slice(2);
const scenarios = { ...require("./navigation.cjs"), ...require("./views.cjs"), ...require("./looks.cjs") };
const url = pathToFileURL(file).href;

async function runScenario(browser, name) {
  const context = await browser.newContext({ viewport: { width: 1280, height: 900 } });
  const page = await context.newPage();
  page.setDefaultTimeout(120_000);
  const faults = [];
  page.on("console", (message) => faults.push(message.text()));
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("request", (request) => request.url().startsWith(url) || faults.push(`requested ${request.url()}`));
  await page.goto(url);
  try {
    await scenarios[name]({
      page,
      file,
      expected: JSON.parse(expected),
      /** Loads the page anew, as from a link that was sent. */
      open: async (hash) => {
        await page.goto("about:blank");
        await page.goto(url + hash);
      },
      hash: () => page.evaluate(() => location.hash),
      /** What can be read in each element of the shown view that matches. */
      texts: (selector) => page.locator(`section.shown :is(${selector}):visible`).allInnerTexts(),
      /** The cells of each row in view. */
      rows: async (selector = "table") => {
        const rows = page.locator(`section.shown ${selector} tbody tr:visible`);
        return rows.evaluateAll((all) => all.map((row) => [...row.cells].map((cell) => cell.textContent)));
      },
    });
  } catch (error) {
    faults.push(error.stack);
  }
  await context.close();
  assert.equal(faults.length, 0, `${name}:\n${faults.join("\n")}`);
}

async function main() {
  const browser = await require(playwright).chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
  const failures = [];
  for (const name of names) await runScenario(browser, name).catch((error) => failures.push(error.message));
  await browser.close();
  console.log(failures.length > 0 ? failures.join("\n\n") : `${names.length} passed`);
  process.exitCode = failures.length > 0 ? 1 : 0;
}

main();
