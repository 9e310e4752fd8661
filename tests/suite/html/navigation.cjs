// Getting about the page of torch_gemm_MI325X: addresses, Back, the search and the keyboard.
const assert = require("node:assert/strict");
const fs = require("node:fs");

/** By rank, as its files give them. */
const LAUNCHES = [/^12 launches, 3\.47 ms each/, /^12 launches, 2\.65 ms each/, /^13 launches, 1\.56 ms each/];
const NAMES = [/^#0 micro_tk/, /^#1 matmul_kernel/, /^#2 Cijk/];

async function assertShowsKernel({ page, texts }, rank) {
  await page.locator("#kernel.shown h2", { hasText: NAMES[rank] }).waitFor();
  assert.match((await texts("p:not(.full-name)"))[0], LAUNCHES[rank]);
  assert.equal(await page.inputValue("#picker"), `#kernel/${rank}`);
}

exports.addressFollowsTheKernel = async (visit) => {
  const { page } = visit;
  await page.click("#summary tbody a");
  await assertShowsKernel(visit, 0);
  await page.selectOption("#picker", { index: 2 });
  await page.reload();
  await assertShowsKernel(visit, 2);
};

exports.backRestoresTheKernel = async (visit) => {
  const { page, open } = visit;
  await open("#kernel/0");
  await page.selectOption("#picker", { index: 1 });
  await page.goto("about:blank");
  await page.goBack();
  await assertShowsKernel(visit, 1);
};

exports.backLeadsToTheSummary = async ({ page, texts }) => {
  await page.click("#summary tbody a");
  await page.fill("#kernel .filter", "l2");
  await page.goBack();
  await page.locator("#summary.shown").waitFor();
  assert.deepEqual(await texts("h2"), ["Summary"]);
};

exports.searchFindsNamesIdsAndWords = async ({ page, texts, rows, hash }) => {
  await page.keyboard.press("/");
  await page.keyboard.type("AbsFunctor");
  assert.match((await texts("li"))[0], /^#6 .*AbsFunctor/);
  await page.fill("#query", "limiter");
  assert.match((await texts("li"))[0], /sets a kernel's pace/);
  await page.fill("#query", "poor_l2_reuse");
  assert.ok((await texts("li")).some((text) => text.endsWith("#1 matmul_kernel")));
  await page.fill("#query", "no such thing anywhere");
  assert.deepEqual(await texts("output"), ["0 found"]);

  await page.fill("#query", "[15.1.0]");
  await page.reload();
  assert.equal(await page.inputValue("#query"), "[15.1.0]");
  await page.press("#query", "Enter");
  assert.equal(await hash(), "#metric/15.1.0");
  const values = await rows();
  assert.equal(values.length, 16);
  assert.ok(new Set(values.map((cells) => cells[1])).size > 10, "each kernel has its own value");
};

exports.kernelsSortAndFilter = async ({ page, rows }) => {
  await page.click("nav >> text=Kernels");
  assert.equal((await rows()).length, 16);
  await page.click("#kernels th >> text=launches");
  assert.deepEqual((await rows()).map((cells) => cells[3]).slice(0, 3), ["13", "12", "12"]);
  // Microseconds go before milliseconds, whatever their digits.
  await page.click("#kernels th >> text=mean");
  await page.click("#kernels th >> text=mean");
  const means = (await rows()).map((cells) => cells[4]);
  assert.deepEqual(means.slice(-3), ["1.56 ms", "2.65 ms", "3.47 ms"]);
  // Only the full names have the namespace.
  await page.fill("#kernels .filter", "at::native::reduce_kernel");
  await page.reload();
  assert.deepEqual((await rows()).map((cells) => cells[0]), ["8", "7", "3"]);
};

exports.keyboardReachesAFindingsMetric = async ({ page, hash }) => {
  const focused = () => page.evaluate(() => document.activeElement.innerText);
  for (let presses = 0; !(await focused()).endsWith("[17.1.3]"); presses += 1) {
    assert.ok(presses < 40, "Tab never came to the link");
    await page.keyboard.press("Tab");
  }
  await page.keyboard.press("Enter");
  assert.equal(await hash(), "#kernel/1?at=17.1.3");
  assert.match(await focused(), /^17\.1\.3\s+L2-Fabric Read BW/);
  await page.focus("#picker");
  await page.keyboard.press("ArrowDown");
  await page.keyboard.press("ArrowDown");
  assert.equal(await hash(), "#kernel/3?at=17.1.3");
};

exports.strangeAddressesDoNoHarm = async ({ open, texts }) => {
  const headings = {
    "#nothing/%": "Summary",
    "#constructor": "Summary",
    "#kernel/99": "This page has no kernel 99",
    "#kernel/1?at=%22].&filter=%": "#1 matmul_kernel",
    "#metric/x": "This page has no metric x",
    "#kernels?sort=none&order=": "Kernels",
    "#timeline?from=9e99&to=Infinity": "Timeline",
    "#timeline?from=-Infinity&to=x": "Timeline",
    "#roofline?level=L9": "Roofline",
  };
  for (const [hash, heading] of Object.entries(headings)) {
    await open(hash);
    assert.deepEqual(await texts("h2"), [heading], hash);
  }
};

/** As the Python module shows it: in a frame that has neither an address nor storage. */
exports.worksInANotebook = async ({ page, file }) => {
  await page.goto("about:blank");
  await page.setContent('<iframe sandbox="allow-scripts" style="width: 100%; height: 720px"></iframe>');
  await page.locator("iframe").evaluate((frame, text) => (frame.srcdoc = text), fs.readFileSync(file, "utf8"));
  const frame = page.frameLocator("iframe");
  await frame.locator("#theme").click();
  await frame.locator("#summary tbody a").nth(1).click();
  await frame.locator("#kernel .filter").fill("17.1.3");
  assert.equal(await frame.locator("#kernel h2").innerText(), "#1 matmul_kernel");
  assert.equal(await frame.locator("#kernel tbody tr:visible").count(), 1);
};

exports.summaryNeedsNoScript = async ({ page }) => {
  const context = await page.context().browser().newContext({ javaScriptEnabled: false });
  const plain = await context.newPage();
  await plain.goto(page.url());
  assert.match(await plain.innerText("body"), /micro_tk[^]*What to fix first[^]*Longest gaps[^]*Glossary/);
};
