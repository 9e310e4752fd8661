// What each view shows. `mod.rs` and `inputs.rs` say what the recordings hold.
const assert = require("node:assert/strict");

const number = (text) => Number(text.replaceAll(",", ""));

exports.thirdCardLeadsToItsMetric = async ({ page, texts, rows }) => {
  const card = page.locator("#summary .finding").nth(2);
  const kernel = await card.locator(".note a").innerText();
  assert.match(kernel, /^#\d histogram/);
  const link = card.locator("a[href*='at=']").first();
  const [, value, id] = (await link.innerText()).match(/ ([\d,.]+) \S+ \[([\d.]+)\]$/);
  await link.click();
  assert.ok((await texts("h2"))[0].startsWith(kernel.slice(0, 12)));
  const cells = (await rows()).find(([first]) => first === id);
  assert.ok(number(value) > 0);
  assert.equal(number(cells[2]), number(value));
  const box = await page.locator(".sought").boundingBox();
  assert.ok(box.y > 100 && box.y < 900, "the row is in the window");
  assert.match(await page.locator("#picker option:checked").innerText(), /histogram/);
};

exports.kernelHasItsPictures = async ({ page, open, texts }) => {
  await open("#kernel/0?at=18.3");
  assert.deepEqual(await texts(".advice code"), ["rocpmc check"]);
  assert.ok(!(await page.innerText("#kernel")).includes("`"));
  assert.ok((await texts(".load")).some((text) => /^LDS\s+9\d%$/.test(text)));
  assert.equal(await page.locator(".sought .heat i").count(), 128);
  assert.ok(await page.isVisible("#kernel svg.spread"));
  // A grid of 16,384 by 1,024 in waves of 64, on the 304 CUs of an MI300X.
  const chart = (await page.locator("#kernel svg.memory text").allTextContents()).join(" ");
  assert.match(chart, /CUs 304 .* waves 262k /);
  await page.check("#meanings");
  const meaning = await page.locator("[data-at='2.1.0'] .name").evaluate((cell) => getComputedStyle(cell, "::after").content);
  assert.match(meaning, /Floating-point/);
};

exports.everyKernelHasItsDetails = async ({ page, open, rows, expected }) => {
  await open("#kernels");
  assert.equal(new Set((await rows()).map((cells) => cells[1])).size, 167);
  assert.equal(await page.locator("#kernels tbody a").count(), 167);
  await page.fill("#query", "chart.waves");
  await page.press("#query", "Enter");
  const sorted = (values) => values.sort((a, b) => a - b);
  assert.deepEqual(sorted((await rows()).map((cells) => number(cells[1]))), sorted(expected));
  await open("#kernel/166");
  assert.ok((await page.locator("#kernel tbody tr").count()) > 300);
};

exports.systemHasUnits = async ({ page, rows }) => {
  await page.click("nav >> text=System");
  const facts = Object.fromEntries(await rows());
  assert.deepEqual([facts["Peak shader clock, MHz"], facts["L2 cache, KiB"]], ["2100", "4096"]);
};

exports.wordsHaveTooltips = async ({ page, open, texts }) => {
  const tooltip = (selector) => page.locator(`#summary ${selector}`).first().getAttribute("title");
  const limiter = await tooltip("th:text-is('limiter')");
  assert.match(await tooltip("td:text-is('address')"), /vector memory instructions/);
  assert.match(await tooltip("td:text-is('flat_lds_access')"), /flat instructions/);
  assert.deepEqual(await texts("th:not([title])"), ["#"]);
  await open("#glossary?at=limiter");
  assert.deepEqual(await texts(".sought dd"), [limiter]);
};

exports.rooflineNamesItsPoints = async ({ page, open, texts, hash }) => {
  await open("#roofline");
  const words = (selector) => page.locator(`#roofline details[open] svg ${selector}`).allTextContents();
  assert.deepEqual(await words(".title"), ["Intensity, in operations per HBM byte", "Rate, in GOP/s"]);
  assert.deepEqual(await words(".label"), ["#0 micro_tk(micro_globals)", "#1 matmul_kernel", "#2 Cijk…MT256x224x64"]);
  // Kernel 0 multiplies matrices of 8,192 squared in 3.465 ms, on an axis of decades.
  const height = (text) => page.locator(`#roofline details[open] .end:text-is('${text}')`).getAttribute("y");
  const [low, high] = [(await height("100k")) - 4, (await height("1M")) - 4];
  const dot = page.locator("#roofline circle").first();
  const rate = 1e5 * 10 ** ((low - (await dot.getAttribute("cy"))) / (low - high));
  assert.ok(Math.abs(rate / ((2 * 8192 ** 3) / 3.465e6) - 1) < 0.01, String(rate));
  await page.click(".levels >> text=L2");
  await page.reload();
  assert.match((await words(".title"))[0], /per L2 byte/);
  await dot.hover();
  assert.deepEqual(await texts(".readout a"), ["#0 micro_tk(micro_globals)"]);
  await dot.click();
  assert.equal(await hash(), "#kernel/0");
};

exports.rooflineHidesNothing = async ({ page, open, rows }) => {
  for (const width of [1280, 390]) {
    await page.setViewportSize({ width, height: 900 });
    await open("#roofline");
    const plot = page.locator("#roofline details[open] svg");
    const boxes = (selector) => plot.locator(selector).evaluateAll((all) => all.map((it) => it.getBoundingClientRect().toJSON()));
    const [labels, dots] = [await boxes(".label"), await boxes("circle")];
    assert.ok(labels.length >= 8);
    const overlap = (a, b) => a !== b && a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
    assert.deepEqual(labels.filter((a) => [...labels, ...dots].some((b) => overlap(a, b))), []);
    assert.deepEqual(dots.filter((a) => dots.some((b) => a !== b && Math.hypot(a.x - b.x, a.y - b.y) < a.width)), []);
    const named = (await plot.locator("title").allTextContents()).flatMap((text) => text.split("\n"));
    const listed = (await rows()).filter((cells) => cells[3] !== "");
    assert.deepEqual(new Set(named.map((text) => text.split(" ")[0])), new Set(listed.map(([rank]) => `#${rank}`)));
  }
};

exports.timelineShowsAndZooms = async ({ page, texts, rows, hash, expected }) => {
  await page.click("text=See the timeline.");
  assert.deepEqual((await rows())[0].slice(0, 5), ["GPU 1", "3", "10.00 ms", "4.00 ms", "60.0"]);
  assert.deepEqual(await page.locator("svg .gap").allTextContents(), ["idle 6.00 ms"]);
  const figure = await page.locator("#timeline figure").boundingBox();
  /** Where the heaviest kernel's bars start and end, in hundredths of the figure. */
  const heaviest = async () => {
    const { x, width } = await page.locator("#timeline .columns.series0").evaluate((path) => {
      const { x, width } = path.getBBox();
      return { x, width };
    });
    return [x, x + width].map((end) => Math.round((100 * end) / figure.width));
  };
  assert.deepEqual(await heaviest(), [70, 100]);
  const pointAt = (share) => page.mouse.move(figure.x + share * figure.width, figure.y + 50);
  await pointAt(0.05);
  assert.deepEqual(await texts(".readout"), ["first: 1.00 ms, from 0.00 ns."]);
  await pointAt(0.5);
  assert.deepEqual(await texts(".readout"), ["Idle for 6.00 ms, from 1.00 ms."]);
  await page.mouse.down();
  await pointAt(0.9);
  await page.mouse.up();
  await page.reload();
  assert.deepEqual(await heaviest(), [50, 100]);
  await page.press("#timeline figure", "0");
  await page.keyboard.press("+");
  await page.keyboard.press("ArrowRight");
  assert.equal(await hash(), "#timeline?from=3750000&to=8750000");
  await page.click(".gaps a");
  assert.equal(await hash(), "#timeline?from=0&to=8500000");
  assert.equal(await page.locator(".legend a").first().getAttribute("title"), expected);
};

exports.longTimelineIsExact = async ({ page, open }) => {
  await open("#timeline");
  const { stretches } = JSON.parse(await page.textContent("#data")).timeline.lanes[0];
  const sum = (field) => stretches.reduce((total, stretch) => total + stretch[field], 0);
  assert.deepEqual([sum(2), sum(3)], [60_000 * 3000, 60_000]);
  assert.ok(stretches.length <= 10_000);
  assert.deepEqual(await page.locator("svg .gap").allTextContents(), ["idle 400.01 ms"]);
  // Three tenths of a row of 56 pixels.
  const height = await page.locator("#timeline .columns.series0").evaluate((path) => path.getBBox().height);
  assert.ok(Math.abs(height - 16.8) < 1, String(height));
};

exports.treeFoldsAndFilters = async ({ page, open, rows, texts }) => {
  await open("#operators");
  const shown = async () => (await rows()).map(([name, pct]) => `${name} ${pct}`);
  const heavy = ["step 100.0", "mlp 96.0", "aten::mm 80.0", "gemm 80.0", "aten::relu 16.0", "clamp 16.0"];
  assert.deepEqual(await shown(), [...heavy, "norm 4.0"]);
  await page.click(".tree >> text=norm");
  await page.press(".tree >> text=mlp", "Enter");
  assert.deepEqual(await shown(), ["step 100.0", "mlp 96.0", "norm 4.0", "aten::mul 4.0"]);
  await page.fill("#operators .filter", "relu");
  assert.deepEqual(await shown(), ["step 100.0", "mlp 96.0", "aten::relu 16.0", "clamp 16.0"]);
  await page.click(".tree >> text=clamp");
  assert.deepEqual(await texts("h2"), ["#1 clamp"]);
  await page.fill("#query", "aten::mul");
  await page.press("#query", "Enter");
  assert.deepEqual(await texts(".sought .name"), ["aten::mul"]);
};

exports.sourceBesideSamples = async ({ page, rows, texts, expected }) => {
  await page.click("#summary .finding a[href^='#source']");
  assert.deepEqual(await texts(".sought .name"), ["    __syncthreads();"]);
  const lines = await rows();
  assert.deepEqual(lines.map((cells) => cells[3] || cells[4]).join(" "), "3 4 5 6 7 … 10 11 12 13 14");
  assert.deepEqual(lines[1], ["", "", "", "4", "    step(4);"]);
  assert.deepEqual(lines[2], ["150", "75.0", "a barrier", "5", "    __syncthreads();"]);
  assert.deepEqual(lines[8], ["50", "25.0", "", "12", `    // ${expected}`]);
  await page.click("text=By instruction");
  assert.deepEqual((await rows("details details")).map((cells) => cells.at(-1)), ["s_barrier", "v_add_f32 v0, v0, v1"]);
  await page.click("text=Its findings and metrics");
  assert.deepEqual(await texts("h2"), ["#0 reduce"]);
};

/** The counts are those of the recording's entry in `index.csv`. */
exports.samplesAlone = async ({ page, rows, texts }) => {
  const lines = await rows();
  assert.equal(lines.reduce((sum, [samples]) => sum + number(samples), 0), 97);
  assert.deepEqual(lines.find((cells) => cells[3] === "82"), ["23", "23.7", "memory", "82", "s_waitcnt vmcnt(0)"]);
  await page.fill("#query", "vmcnt(1)");
  assert.deepEqual(await texts("h3"), ["Source"]);
};

exports.diffAnswersFirst = async ({ page, rows, texts }) => {
  assert.match(await page.innerText("h1"), /^Slower: GPU time .* \(\+30\.0%/);
  const height = () => page.evaluate(() => document.documentElement.scrollHeight);
  assert.equal(await height(), 900, "the summary fits the window");
  assert.deepEqual((await rows()).map((cells) => [cells[4], cells[6]]), Array(3).fill(["+30.0%", "slower"]));
  await page.click("#summary tbody >> text=triad_f64");
  const [first, ...others] = await texts("p:not(.full-name)");
  assert.match(first, /\(\+30\.0%\), slower\.$/);
  assert.match(others[0], /^No longer .*: hbm_saturated$/);
  assert.ok(!others.join().includes("Findings gone"));
  assert.ok((await height()) < 2700);
  const [id] = (await rows())[0];
  await page.click("#kernel tbody a");
  assert.deepEqual(await texts(".sought td:first-child"), [id]);
};
