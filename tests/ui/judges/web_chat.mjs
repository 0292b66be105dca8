// Usage: web_chat.mjs CHROMIUM URL PICTURE. Uses the example's page as a person would, and prints what it showed.
import { chromium } from "playwright-core";

const [executablePath, url, picture] = process.argv.slice(2);
const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
const page = await browser.newPage({ viewport: { width: 860, height: 640 }, deviceScaleFactor: 1.5 });
page.setDefaultTimeout(30_000);

const seen = { errors: [], hosts: [], dialogs: [] };
page.on("pageerror", (error) => seen.errors.push(error.message));
page.on("console", (message) => message.type() === "error" && seen.errors.push(message.text()));
page.on("request", (request) => seen.hosts.push(new URL(request.url()).origin));

page.on("dialog", (dialog) => (seen.dialogs.push(dialog.message()), dialog.accept("Otters")));

const press = (name) => page.getByRole("button", { name }).click();
const lastReply = () => page.locator(".assistant").last();

async function say(text) {
  await page.getByLabel("Message", { exact: true }).fill(text);
  await press("Send");
}

async function replyWith(text) {
  await lastReply().getByText(text).waitFor();
  await page.locator("[aria-busy=false]").waitFor();
  return (await lastReply().innerText()).replaceAll(/[\s⋯]+/g, " ").trim();
}

try {
  await page.goto(url);
  await press("What is the weather in Paris?");
  seen.weather = await replyWith("It is sunny");

  await say("Email the report to Ana");
  await replyWith("Needs approval");
  await page.reload();
  seen.pausedAfterReload = await replyWith("Needs approval");
  await page.screenshot({ path: picture });
  await press("Approve");
  seen.approved = await replyWith("Done. Sent");
  await press("Regenerate");
  await press("Reject");
  seen.rejected = await replyWith("nothing was sent");

  await say("Tell me a story");
  await lastReply().getByText("On day 2,").waitFor();
  await page.reload();
  await lastReply().getByText("On day 4,").waitFor();
  await press("Stop");
  seen.stopped = await replyWith("On day 4,");
  await page.reload();
  seen.stoppedAfterReload = await replyWith("On day 4,");

  await say("Email the report to Ana");
  await replyWith("Needs approval");
  await say("<img src=x onerror=alert(1)>");
  seen.markup = await replyWith("You said");
  await page.getByRole("button", { name: "Approve" }).waitFor({ state: "detached" });

  await page.getByRole("button", { name: "Edit" }).last().click();
  await page.getByLabel("Edited text").fill("**bold** ![x](https://example.com/x.png)");
  await press("Save");
  seen.edited = await replyWith("Load image");

  await say("Email the report to Ana");
  await press("Change");
  await page.getByLabel("Arguments").fill('{"to": "bob"}');
  await press("Approve");
  seen.changed = await replyWith("Done. Sent");

  await say("Please delegate");
  await replyWith("Looking into it.");
  await page.reload();
  await lastReply().getByText("Asked by researcher").waitFor();
  await press("Approve");
  await replyWith("All in.");
  await page.reload();
  await lastReply().getByRole("button", { name: "Show its work" }).click();
  seen.subagent = await replyWith("Looking into it.");

  await page.route(
    "**/api/chat",
    (route) => route.fulfill({ status: 200, body: 'data: {"type":"error","errorText":"Down"}\n\n' }),
    { times: 1 },
  );
  await say("Lost?");
  await page.getByText("Not sent").waitFor();
  await page.getByLabel("Message", { exact: true }).fill("A draft");
  await page.reload();
  await press("Try again");
  seen.sentAgain = await replyWith("You said: Lost?");
  seen.draft = await page.getByLabel("Message", { exact: true }).inputValue();

  await page.setViewportSize({ width: 360, height: 640 });
  seen.overflow = await page.locator("main").evaluate((main) => main.scrollWidth - innerWidth);
  await press("Rename");
  await page.getByRole("link", { name: "Otters" }).waitFor();
  await press("Delete");
  await page.getByText("What can I do for you?").waitFor();
  console.log(JSON.stringify(seen));
} finally {
  await browser.close();
}
