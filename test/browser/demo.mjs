// Uses /docs on the demo server as a newcomer would. Usage: node demo.mjs URL CHROMIUM
// With SCREENSHOT set to a file name, it saves a picture of the page.
import assert from "node:assert/strict";
import { launch } from "./launch.mjs";

const [url, executablePath] = process.argv.slice(2);
const browser = await launch(executablePath);
try {
  const page = await browser.newPage({ viewport: { width: 1100, height: 900 } });
  const problems = [];
  page.on("pageerror", (error) => problems.push(error.message));

  async function send(tool, body) {
    const operation = page.locator(".operation", { has: page.getByText(`/tools/demo/${tool}`, { exact: true }) });
    await operation.locator("summary").first().click();
    await operation.locator("textarea").fill(body);
    await operation.getByRole("button", { name: "Send" }).click();
    return operation;
  }

  await page.goto(`${url}/docs`);
  await page.locator("#servers tr", { hasText: "demo" }).getByText("ready").waitFor();
  await page.locator("#servers tr", { hasText: "broken" }).getByText("no-such-program").waitFor();

  const count = await send("count", `{"to":100,"delayMs":500}`);
  await count.locator("progress").waitFor();
  const signIn = await send("sign_in", "{}");
  assert.match(await signIn.getByRole("link").getAttribute("href"), /^https:\/\/example\.com\//);
  const book = await send("book", `{"city":"Lisbon"}`);
  await book.locator(".question input").first().fill("<b>Ada</b>");
  if (process.env.SCREENSHOT) await page.screenshot({ path: process.env.SCREENSHOT, fullPage: true });

  await book.getByRole("button", { name: "Answer" }).click();
  await book.locator(".reply", { hasText: `"seats": 2` }).waitFor();
  assert.equal(await page.locator("main b").count(), 0);
  await signIn.getByRole("button", { name: "Decline" }).click();
  await signIn.getByText("Not signed in.").waitFor();
  await count.getByRole("button", { name: "Stop" }).click();
  await count.getByText("Stopped").waitFor();
  assert.deepEqual(problems, []);
} finally {
  await browser.close();
}
