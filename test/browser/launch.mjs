import { chromium } from "playwright-core";

// Starts a Chromium that makes no requests of its own.
export const launch = (executablePath) => chromium.launch({
  executablePath,
  args: ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking", "--disable-component-update", "--disable-sync"],
});
