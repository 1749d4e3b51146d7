// Uses /docs as a person would. Usage: node explorer.mjs URL CHROMIUM MARKUP
// With SCREENSHOT set to a file name, it saves a picture of the page.
import assert from "node:assert/strict";
import { launch } from "./launch.mjs";

const [url, executablePath, markup] = process.argv.slice(2);
const browser = await launch(executablePath);
try {
  const page = await browser.newPage({ viewport: { width: 1100, height: 900 } });
  const problems = [];
  page.on("pageerror", (error) => problems.push(error.message));
  page.on("console", (message) => message.type() === "error" && !message.text().includes("401") && problems.push(message.text()));
  page.on("request", (request) => request.url().startsWith(url) || problems.push(`fetched ${request.url()}`));

  async function call(path, fields) {
    const operation = page.locator(".operation", { has: page.getByText(path, { exact: true }) });
    await operation.locator("summary").first().click();
    for (const [selector, value] of Object.entries(fields)) await operation.locator(selector).fill(value);
    await operation.getByRole("button", { name: "Send" }).click();
    await operation.locator(".reply").waitFor();
    await operation.getByRole("button", { name: "Stop" }).waitFor({ state: "hidden" });
    assert.equal(await operation.locator(".outcome").textContent(), "200 OK");
    return operation;
  }

  async function openEverything() {
    await page.evaluate(() => document.querySelectorAll(".operation").forEach((view) => (view.open = true)));
    await page.waitForFunction(() => !document.querySelector(".operation:not(:has(form))"));
  }

  await page.goto(`${url}/docs`);
  await page.getByText("needs a bearer token").waitFor();
  await page.getByLabel("Bearer token").fill("user");
  await page.keyboard.press("Enter");

  const echo = await call("/tools/demo/echo", { textarea: `{"text":${JSON.stringify(markup)},"count":9007199254740993}` });
  const reply = await echo.locator(".reply").textContent();
  assert.equal(JSON.parse(reply.split("\n\n")[0]).text, markup);
  assert.match(reply, /"count": 9007199254740993/);
  assert.equal(await echo.locator(".description").textContent(), markup);
  assert.equal(await echo.locator("td").nth(2).textContent(), markup);
  if (process.env.SCREENSHOT) await page.screenshot({ path: process.env.SCREENSHOT });
  await openEverything();
  assert.equal(await page.locator("main :is(img, script, b, a)").count(), 0);
  assert.equal(await page.evaluate(() => window.ran), undefined);

  await page.locator("#api").selectOption({ label: "/v1" });
  const v1 = await call("/v1/servers/{server}/tools/{name}:stream", {
    "[name=server]": "field", "[name=name]": "files/copy", textarea: `{"arguments":{"loop":1}}`,
  });
  assert.deepEqual(JSON.parse(await v1.locator(".reply").textContent()).result.result.structuredContent, { loop: 1 });
  await openEverything();
  assert.deepEqual(problems, []);
} finally {
  await browser.close();
}
