// What holds in every view: on a phone, in the dark, and for any name.
const assert = require("node:assert/strict");

/** Those of the bar, the first kernel, a search, and a metric if there are any. */
async function addresses(page) {
  const views = await page.locator("nav a").evaluateAll((links) => links.map((link) => link.hash));
  return [...views, "#kernel/0", "#search?for=l2", "#search?for=script", "#metric/2.1.0"];
}

exports.everyViewFitsAPhone = async ({ page, open }) => {
  await page.setViewportSize({ width: 390, height: 844 });
  for (const hash of await addresses(page)) {
    await open(hash);
    const { width, outside, leastText } = await page.evaluate(() => {
      const shown = (selector) => [...document.querySelectorAll(`.shown ${selector}`)].filter((it) => it.checkVisibility());
      return {
        width: document.documentElement.scrollWidth,
        outside: shown("td").filter((cell) => cell.getBoundingClientRect().right > 390).map((cell) => cell.textContent),
        leastText: Math.min(99, ...shown("svg text").map((text) => {
          const { a, b } = text.getScreenCTM();
          return parseFloat(getComputedStyle(text).fontSize) * Math.hypot(a, b);
        })),
      };
    });
    assert.deepEqual({ hash, width, outside }, { hash, width: 390, outside: [] });
    assert.ok(leastText >= 11, `${hash} has chart text of ${leastText} px`);
  }
};

exports.darkModeStays = async ({ page, open }) => {
  /** The colours as a screen shows them, each as the sum of its red, green and blue. */
  const brightness = (selector) => page.locator(selector).evaluateAll((all) => all.map((element) => {
    const canvas = new OffscreenCanvas(1, 1).getContext("2d");
    canvas.fillStyle = getComputedStyle(element).backgroundColor;
    canvas.fillRect(0, 0, 1, 1);
    return canvas.getImageData(0, 0, 1, 1).data.slice(0, 3).reduce((sum, part) => sum + part);
  }));
  await open("#kernel/0?at=18.3");
  for (const isDark of [true, false]) {
    await page.click("#theme");
    await page.reload();
    assert.equal((await brightness("body"))[0] < 200, isDark);
    // The busiest channel has the colour of the legend's end, and 0 is nearest to the background.
    const [legend, squares] = [await brightness(".sought .scale i"), await brightness(".sought .heat i")];
    assert.equal((isDark ? Math.max : Math.min)(...squares), legend.at(-1));
    assert.equal(legend[0] < legend.at(-1), isDark);
  }
  await page.evaluate(() => localStorage.clear());
  await page.emulateMedia({ colorScheme: "dark" });
  await page.reload();
  assert.ok((await brightness("body"))[0] < 200, "the system's theme holds until one is chosen");
};

exports.namesStayText = async ({ page, open, texts, expected }) => {
  for (const hash of await addresses(page)) {
    await open(hash);
    assert.equal(await page.locator("img").count(), 0);
    assert.match(await page.title(), /^rocpmc: /);
  }
  await page.fill("#query", "onerror pwned");
  await page.press("#query", "Enter");
  assert.deepEqual(await texts(".full-name"), [expected]);
};

exports.everyViewSaysSimulated = async ({ page, open }) => {
  for (const hash of await addresses(page)) {
    await open(hash);
    assert.match(await page.innerText("header"), /SIMULATED/);
  }
};
