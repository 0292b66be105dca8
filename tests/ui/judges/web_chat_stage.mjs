// Runs the scenes of web_chat.mjs in one Chromium. It reads a scene's name, asks things of the test, and says "end".
import assert from "node:assert/strict";
import { createInterface } from "node:readline";
import { setTimeout as after } from "node:timers/promises";
import { chromium } from "playwright-core";

export const [executablePath, url] = process.argv.slice(2);
const lines = createInterface({ input: process.stdin })[Symbol.asyncIterator]();
const scenes = new Map();
let browser, errors, usual;

export const scene = (name, play) => scenes.set(name, play);

export async function ask(...request) {
  console.log(JSON.stringify(request));
  await lines.next();
}

// A new visitor's first tab. A window is costly, so scenes take turns with one, unless they give options for their own.
export async function visit(options) {
  if (options) return newWindow(options);
  if (!usual) return (usual = await newWindow());
  await usual.page.evaluate(() => (localStorage.clear(), sessionStorage.clear()));
  await usual.page.context().clearCookies();
  await usual.page.unrouteAll();
  await usual.page.goto(url);
  return usual;
}

async function newWindow(options) {
  const context = await browser.newContext({ viewport: { width: 860, height: 640 }, ...options });
  context.setDefaultTimeout(120_000);
  return open(context, url);
}

async function open(context, address) {
  const page = await context.newPage();
  page.on("pageerror", (error) => errors.push(error.stack));
  await page.goto(address);
  return new Tab(page);
}

class Tab {
  constructor(page) {
    this.page = page;
    this.log = page.getByRole("log");
    this.box = page.getByLabel("Message", { exact: true });
  }

  another = (address = this.page.url()) => open(this.page.context(), address);
  button = (name, within = this.page) => within.getByRole("button", { name });
  fill = (label, text, within = this.page) => within.getByLabel(label).fill(text);
  reload = () => this.page.reload();

  // Headless Chromium hides no tab, so this is only the event of one that is shown again.
  show = () => this.page.evaluate(() => document.dispatchEvent(new Event("visibilitychange")));

  // The trial checks that a person could click it. A real click is lost if the page moves between its press and release.
  async press(name, within) {
    const button = name.click ? name : this.button(name, within);
    await button.click({ trial: true });
    await button.dispatchEvent("click");
  }

  async say(text) {
    await this.box.fill(text);
    await this.press("Send");
  }

  // Waits until the element's text has a string, or matches a pattern. Icons are left out, and spaces collapsed.
  async sees(wanted, selector = "[role=log]") {
    const pattern = wanted.source ?? wanted.replaceAll(/[^\w\s]/g, "\\$&");
    const has = ([selector, pattern]) =>
      document
        .querySelector(selector)
        ?.innerText.replaceAll(/[\s✎✕↻]+/g, " ")
        .trim()
        .match(pattern);
    await this.page.waitForFunction(has, [selector, pattern], { polling: 100 }).catch((error) => {
      throw Object.assign(error, { message: `Never saw ${wanted}` });
    });
  }

  // The same, for a conversation that is at rest.
  endsWith = (text) => this.sees(new RegExp(`${text.replaceAll(/[^\w\s]/g, "\\$&")}$`), "[aria-busy=false]");

  // Does something that opens a dialog, and gives its text. `answer` is false to dismiss it.
  async dialog(action, answer) {
    const answered = this.page.waitForEvent("dialog").then(async (dialog) => {
      await (answer === false ? dialog.dismiss() : dialog.accept(answer));
      return dialog.message();
    });
    return (await Promise.all([answered, action()]))[0];
  }

  // Fails the requests to an address, until the function that it gives is called.
  async block(address, fail = (route) => route.abort()) {
    let isBlocked = true;
    await this.page.route(address, (route) => (isBlocked ? fail(route) : route.fallback()));
    return () => (isBlocked = false);
  }

  async picture(name) {
    const folder = process.env.WEB_CHAT_PICTURES;
    if (folder) await this.page.screenshot({ path: `${folder}/${name}.png` });
  }
}

async function failureOf(play) {
  errors = [];
  try {
    await Promise.race([play(), after(300_000, null, { ref: false }).then(() => assert.fail("The scene hung."))]);
    assert.deepEqual(errors, []);
    return null;
  } catch (error) {
    const pages = browser.contexts().flatMap((context) => context.pages());
    const texts = await Promise.all(pages.map((page) => page.innerText("body", { timeout: 10_000 }).catch(String)));
    usual = undefined;
    return [error.message, error.stack, ...errors, ...texts].join("\n\n--------\n");
  } finally {
    for (const context of browser.contexts()) {
      const spent = context === usual?.page.context() ? context.pages().slice(1) : [context];
      await Promise.all(spent.map((each) => each.close()));
    }
  }
}

export async function serve() {
  const args = ["--disable-gpu", "--disable-quic", "--no-proxy-server"];
  browser = await chromium.launch({ executablePath, args, timeout: 300_000 });
  for await (const name of lines) console.log(JSON.stringify(["end", await failureOf(scenes.get(name))]));
  await browser.close();
}
