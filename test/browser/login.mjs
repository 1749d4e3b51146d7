// Opens a sign-in link as a person would, and prints the page that it ends on. The person is NAME
// at the first provider, and NAME-there at the second. Usage: node login.mjs CHROMIUM NAME LINK
import { chromium } from "playwright-core";

const [executablePath, name, link] = process.argv.slice(2);
const browser = await chromium.launch({
  executablePath,
  // The providers' pages name a font on the web.
  args: ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"],
});
try {
  const page = await browser.newPage();
  await page.goto(link);
  const logins = [name, `${name}-there`];
  while ((await page.title()) !== "mcp-grpc") {
    if (await page.locator("[name=login]").count()) {
      await page.fill("[name=login]", logins.shift());
      await page.fill("[name=password]", "any");
    }
    await Promise.all([page.waitForEvent("load"), page.click("[type=submit]")]);
  }
  console.log(await page.innerText("body"));
} finally {
  await browser.close();
}
