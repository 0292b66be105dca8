// Usage: web_chat.mjs CHROMIUM URL. Each scene uses the example's page as a person would. The agent is test_web_chat.py's.
import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import axe from "axe-core";
import { ask, scene, serve, url, visit } from "./web_chat_stage.mjs";

const POST = "**/api/chat";
const SVG =
  '<svg xmlns="http://www.w3.org/2000/svg" width="160" height="90"><path d="M0 0h160v90H0" fill="teal"/></svg>';
const IMAGE = { type: "image", mime_type: "image/svg+xml", base64: btoa(SVG) };
const NOTES = { name: "notes.txt", mimeType: "text/plain", buffer: Buffer.from("otters") };
const PHOTO = { name: "photo.svg", mimeType: "image/svg+xml", buffer: Buffer.from(SVG) };
const EMAIL = "to ana@example.com body The report is attached.";
const MARKDOWN = `# Otters &amp; stones

- **bold**, \`code\`
- [a link](${url}/elsewhere)

| Name | Stones |
|---|---|
| Ana | 3 |

> quoted

\`\`\`
${"const line = 'that is far too long'; ".repeat(3)}
\`\`\``;

const widthOf = (image) => image.evaluate((image) => image.decode().then(() => image.naturalWidth));

async function attach(tab, ...files) {
  await tab.page.getByLabel("Attach").setInputFiles(files);
  await tab.button(files.at(-1).name).waitFor();
}

async function turn(tab, text, reply = `You said: ${text}`) {
  await tab.say(text);
  await tab.endsWith(`${reply} Regenerate`);
}

scene("chats are listed, renamed and deleted", async () => {
  const tab = await visit();
  await turn(tab, "First");
  await tab.sees("First", "nav");
  await tab.page.getByRole("link", { name: "New chat" }).click();
  await tab.sees("What can I do for you?");
  await tab.picture("welcome");
  await turn(tab, "Second");
  await tab.sees(/New chat Second First$/, "nav");

  const row = (title) => tab.page.getByRole("listitem").filter({ hasText: title });
  await tab.dialog(() => tab.press("Rename", row("First")), "Otters");
  await row("Otters").getByRole("link").click();
  await tab.endsWith("First You said: First Regenerate");
  assert.equal(await tab.dialog(() => tab.press("Delete", row("Otters")), false), 'Delete "Otters"?');
  await tab.dialog(() => tab.press("Delete", row("Second")));
  await tab.sees(/New chat Otters$/, "nav");
  await tab.dialog(() => tab.press("Delete", row("Otters")));
  await tab.sees("What can I do for you?");
  assert.deepEqual(await tab.page.evaluate(() => fetch("/api/chat").then((response) => response.json())), []);
});

scene("a visitor and their draft are remembered after the browser closes", async () => {
  const tab = await visit();
  await turn(tab, "Mine");
  const address = tab.page.url();
  await tab.page.goto(url);
  await tab.box.fill("Half a thought");
  const { cookies, origins } = await tab.page.context().storageState();

  const lasting = cookies.filter(({ expires }) => expires > Date.now() / 1000 + 30 * 24 * 3600);
  const later = await visit({ storageState: { cookies: lasting, origins } });
  await later.sees("Mine", "nav");
  assert.equal(await later.box.inputValue(), "Half a thought");

  await later.page.context().clearCookies();
  await later.page.goto(address);
  await later.sees("What can I do for you?");
});

scene("a message is edited, but not from a tab that has missed later turns", async () => {
  const tab = await visit();
  await turn(tab, "One");
  const stale = await tab.another();
  await stale.endsWith("You said: One Regenerate");
  const unblock = await stale.block("**/messages");
  await stale.show();
  await stale.sees("Cannot reach the agent.");
  await turn(tab, "Two");
  await stale.press("Edit");
  await stale.fill("Edited text", "Stale");
  await stale.press("Save");
  await stale.sees("Stale Not sent");
  unblock();
  await stale.sees(/You said: Two Regenerate Stale Not sent .* The chat has gone on/);
  await stale.press("Discard");
  await stale.page.close();

  await tab.press(tab.button("Edit").first());
  await tab.fill("Edited text", "Three");
  await tab.reload();
  await tab.press("Save");
  await tab.sees(/^Three You said: Three Regenerate$/);
});

scene("an approval survives a reload, and Regenerate warns once its tool has acted", async () => {
  const tab = await visit(process.env.WEB_CHAT_PICTURES && { deviceScaleFactor: 1.5 });
  await tab.press("What is the weather in Paris?");
  await tab.endsWith("get_weather Done city Paris result sunny It is sunny in Paris. Regenerate");
  await tab.say("Email the report to Ana");
  await tab.endsWith("Approve Change Reject");
  await tab.reload();
  await tab.endsWith(`send_email Needs approval ${EMAIL} Approve Change Reject`);
  await tab.sees("weather", "nav");
  await tab.picture("web-chat");
  await tab.press("Approve");
  const sent = `Approved · Done ${EMAIL} result Sent to ana@example.com. Done. Sent to ana@example.com. Regenerate`;
  await tab.endsWith(sent);

  assert.match(await tab.dialog(() => tab.press("Regenerate"), false), /tools have acted/);
  await tab.endsWith(sent);
  await tab.dialog(() => tab.press("Regenerate"));
  await tab.press("Reject");
  await tab.endsWith(`send_email Rejected ${EMAIL} All right, nothing was sent. Regenerate`);
  await tab.press("Regenerate"); // a dialog would be dismissed, and nothing would follow
  await tab.endsWith("Approve Change Reject");

  await turn(tab, "Never mind");
  await tab.button("Approve").waitFor({ state: "detached" });
});

scene("changed arguments and a reason reach the agent, and each card shows its decision", async () => {
  const tab = await visit();
  const [ana, bob] = [0, 1].map((index) => tab.log.locator(".card").nth(index));
  await tab.say("Pay");
  await tab.press("Change", ana);
  await tab.fill("Arguments", '{"to": ');
  await tab.sees("must be a JSON object");
  assert.ok(await tab.button("Approve", ana).isDisabled());
  await tab.fill("Arguments", '{"to": "cy"}');
  await tab.fill("Reason", "Too dear", bob);
  await tab.picture("deciding");
  await tab.press("Approve", ana);
  await Promise.all([tab.page.waitForResponse("**/stream"), tab.show()]);
  await tab.sees("pay Approved · Waiting to cy pay Needs approval to bob");

  const unblock = await tab.block(POST);
  await tab.press("Reject", bob);
  await tab.sees("That did not reach the agent.");
  unblock();
  await tab.press("Approve", ana);
  await tab.press("Reject", bob);
  const decided =
    /pay Approved · Done to cy result .*paid cy pay Rejected to bob reason Too dear Heard: .* Regenerate$/;
  await tab.sees(decided);
  await tab.reload();
  await tab.sees(decided);
  await tab.sees(/Heard:(?=.*paid cy)(?=.*Too dear)/);
  await tab.picture("decided");
});

scene("a subagent shows its name and work, that it is the one asking, and what was decided", async () => {
  const tab = await visit();
  await tab.say("Delegate");
  await tab.sees("researcher Running researcher Looking into it.");
  await ask("let the agent go on");
  const asking =
    /researcher Waiting researcher Looking into it\..* pay Needs approval to ana Asked by researcher Approve/;
  await tab.sees(asking);
  await tab.reload();
  await tab.sees(asking);
  await tab.picture("subagent");
  await tab.press("Change");
  await tab.fill("Arguments", '{"to": "cy"}');
  await tab.press("Approve");
  await tab.sees("buy Needs approval Asked by researcher");
  await tab.press("Reject");
  const done = /researcher Looking into it\. pay Approved · Done to cy .* buy Rejected Settled\. All in\. Regenerate$/;
  await tab.sees(done);
  await tab.reload();
  await tab.sees(done);
});

scene("a subagent that is a node is named while it works", async () => {
  const tab = await visit();
  await tab.say("Write");
  await tab.sees("A draft. writer is working…");
  await ask("let the agent go on");
  await tab.endsWith("Write A draft. Written. Regenerate");
});

scene("Markdown is drawn, HTML is not, and a remote image loads only when asked", async () => {
  const asked = [];
  const host = createServer((request, response) => {
    asked.push([request.url, request.headers.referer]);
    response.writeHead(200, { "content-type": "image/svg+xml", connection: "close" }).end(SVG);
  });
  await once(host.listen(0, "127.0.0.1").unref(), "listening");
  const remote = `http://127.0.0.1:${host.address().port}`;

  const tab = await visit();
  const reply = tab.log.locator(".assistant").last();
  const html = `<img src="${remote}/html"> <b>plain</b>`;
  await turn(tab, `Say ${MARKDOWN}\n\nSee ${html} [run](javascript:void(0)) end`, `See ${html} run end`);
  const textsOf = (selector) => reply.locator(selector).allInnerTexts();
  assert.deepEqual(await textsOf("h1, li strong, li code, th"), ["Otters & stones", "bold", "code", "Name", "Stones"]);
  assert.deepEqual(await textsOf("img, b, a"), ["a link"]);
  await tab.picture("markdown");

  const offer = `Load image from ${new URL(remote).host}`;
  await turn(tab, `Draw ${JSON.stringify([{ type: "image", url: `${remote}/block` }])}`, offer);
  await turn(tab, `Say A ![chart](${remote}/first)`, `A ${offer}`);
  await tab.press(offer, reply);
  assert.equal(await widthOf(reply.getByRole("img")), 160);

  // Another address in the same place has not been asked for.
  const other = await tab.another();
  await other.endsWith(`A ${offer} Regenerate`);
  await other.press(other.button("Edit").last());
  await other.fill("Edited text", `Say B ![chart](${remote}/second)`);
  await other.press("Save");
  await other.endsWith(`B ${offer} Regenerate`);
  await tab.show();
  await tab.endsWith(`B ${offer} Regenerate`);
  assert.deepEqual(asked, [["/first", undefined]]);
  host.close();
});

scene("files go to the agent, and a model's image shows", async () => {
  const tab = await visit();
  await attach(tab, { ...NOTES, name: "wrong.txt" }, NOTES, PHOTO);
  await tab.picture("attaching");
  await tab.press("wrong.txt");
  await turn(tab, "", `notes.txt Got text/plain ${btoa("otters")}, image/svg+xml ${IMAGE.base64.slice(0, 8)}`);
  const posted = tab.page.waitForRequest(POST);
  await turn(tab, `Draw ${JSON.stringify([{ type: "text", text: "Here." }, IMAGE])}`, "Here.");
  assert.doesNotMatch((await posted).postData(), /notes\.txt/);
  assert.equal(await widthOf(tab.log.locator(".assistant img")), 160);

  await tab.reload();
  assert.equal(await widthOf(tab.log.locator(".assistant img")), 160);
  assert.equal(await widthOf(tab.log.getByAltText("photo.svg")), 160);
  const link = tab.log.getByRole("link", { name: "notes.txt" });
  assert.equal(await link.getAttribute("href"), `data:text/plain;base64,${btoa("otters")}`);
  await tab.picture("files");
});

scene("the box takes several lines, and its draft survives a reload", async () => {
  const tab = await visit();
  await tab.box.fill("one");
  const { height } = await tab.box.boundingBox();
  await tab.box.press("Shift+Enter");
  await tab.box.pressSequentially("two");
  assert.ok((await tab.box.boundingBox()).height > height);
  await tab.reload();
  await tab.sees("What can I do for you?");
  await tab.box.press("Enter");
  await tab.endsWith("You said: one two Regenerate");
  assert.equal(await tab.log.locator(".user p").innerText(), "one\ntwo");
  await tab.reload();
  assert.equal(await tab.box.inputValue(), "");
});

scene("an unsent message or answer is kept, and can be sent again", async () => {
  const tab = await visit();
  const other = await tab.another();
  let unblock = await tab.block(POST);
  await attach(tab, NOTES);
  await tab.say("Ask");
  await tab.sees(/^Ask Not sent With notes\.txt Try again Discard That did not reach the agent\.$/);
  await tab.picture("unsent");
  await other.page.waitForFunction(() => Object.keys(localStorage).some((key) => key.startsWith("unsent")));
  await other.show();
  await other.sees("Ask Not sent");
  await other.page.close();
  await tab.reload();
  await tab.sees("Ask Not sent Attach again: notes.txt");
  unblock();
  await tab.press("Try again");
  await tab.sees(/^Ask Which city\? Answer$/);

  unblock = await tab.block(POST);
  await tab.fill("Your answer", "Oslo");
  await tab.press("Answer");
  await tab.sees("That did not reach the agent.");
  unblock();
  await tab.reload();
  await tab.press("Answer");
  await tab.sees(/^Ask Off to Oslo\. Regenerate$/);
});

scene("loading, waiting and a failed turn say so", async () => {
  const tab = await visit();
  let release;
  const released = new Promise((resolve) => (release = resolve));
  await tab.block("**/messages", (route) => released.then(() => route.fallback()));
  await tab.reload();
  await tab.sees(/^Loading…$/);
  release();

  await tab.box.fill("Think");
  await tab.button("Send").dblclick();
  await tab.button("Rename").waitFor(); // the server has answered, so this is the wait for the model
  await tab.sees(/^Think Waiting for the agent…$/);
  await ask("let the agent go on");
  await tab.sees(/^Think I have thought\. Regenerate$/);

  await tab.say("Fail");
  await tab.endsWith("Something went wrong. Please try again.");
  await tab.reload();
  await tab.endsWith("Fail Regenerate Something went wrong. Please try again.");
});

scene("an outage of the agent says so, and the reply goes on after it", async () => {
  const tab = await visit();
  await tab.say("Count");
  await tab.sees("One two three four.");
  await ask("take the agent down");
  try {
    await tab.sees(/^Count One two three four\. Cannot reach the agent\. Trying again…$/);
    await tab.picture("outage");
  } finally {
    await ask("bring the agent up");
  }
  await tab.button("Stop").waitFor();
  await ask("let the agent go on");
  await tab.sees(/^Count One two three four\. Five six\. Regenerate$/);
});

scene("a failed stop says so, and one that works keeps the text", async () => {
  const tab = await visit();
  await tab.say("Ramble");
  await tab.sees("On day 1,");
  await tab.reload();
  await tab.sees(/^Ramble On day 1,/);
  const unblock = await tab.block("**/stop", (route) => route.fulfill({ status: 502 }));
  await tab.press("Stop");
  await tab.sees("The agent could not be stopped, and may still be working.");
  unblock();
  await Promise.all([tab.page.waitForResponse("**/stop"), tab.press("Stop")]);
  await tab.sees(/^Ramble On day 1,[^R]* Regenerate$/);
  await tab.reload();
  await tab.sees(/^Ramble On day 1,[^R]* Regenerate$/);
});

scene("a stop that overtakes its message still stops the run", async () => {
  const tab = await visit();
  await tab.sees("What can I do for you?");
  const stopped = tab.page.waitForResponse("**/stop");
  await tab.block("**/api/chat", (route) => stopped.then(() => route.fallback()));
  await tab.say("Ramble");
  await tab.press("Stop");
  await tab.sees(/^Ramble[^R]* Regenerate$/);
});

scene("older chats are listed when asked for", async () => {
  const tab = await visit();
  const chats = Array.from({ length: 60 }, (_, place) => ({ id: `c${place}`, title: `Chat ${place}.` }));
  await tab.page.route("**/api/chat?*", (route) => {
    const { limit, offset } = Object.fromEntries(new URL(route.request().url()).searchParams);
    return route.fulfill({ json: chats.slice(+offset, +offset + +limit) });
  });
  await tab.reload();
  await tab.sees(/Chat 49\. Older chats$/, "nav");
  await tab.press("Older chats");
  await tab.sees(/Chat 0\..* Chat 59\.$/, "nav");
});

scene("a stream that is cut or closed early resumes by itself", async () => {
  const tab = await visit();
  await tab.sees("What can I do for you?");
  await ask("spoil a stream", "cut", "two");
  await ask("spoil a stream", "close", "three");
  let resumed = 0;
  const twice = tab.page.waitForResponse(
    (got) => got.url().endsWith("/stream") && got.status() === 200 && ++resumed === 2,
  );
  await Promise.all([twice, tab.say("Count")]);
  await tab.sees(/^Count One two three four\./, "[aria-busy=true]");
  await ask("let the agent go on");
  await tab.sees(/^Count One two three four\. Five six\. Regenerate$/);
});

scene("a tab catches up when it is shown again, even if its stream has died with no sign", async () => {
  const tab = await visit();
  await tab.say("Count");
  await tab.sees("One two three four.");
  await ask("stall the open streams");
  const fresh = await tab.another(url);
  await fresh.sees("What can I do for you?"); // a new chat, though the first one's message is not yet known to be stored
  await fresh.page.close();
  const other = await tab.another();
  await other.button("Stop").waitFor();
  await ask("let the agent go on");
  await other.endsWith("Five six. Regenerate");
  await turn(other, "Later");
  await tab.show();
  await tab.sees(/^Count One two three four\. Five six\. Later You said: Later Regenerate$/);
});

scene("it fits a phone, with long tool names", async () => {
  const tab = await visit({ viewport: { width: 320, height: 640 }, isMobile: true, hasTouch: true });
  const sticksOut = () =>
    [...document.querySelectorAll("body *:not(pre *, table *)")]
      .filter((element) => element.checkVisibility({ opacityProperty: true }))
      .filter((element) => {
        const [own, around] = [element, element.closest(".card") ?? document.body].map((e) =>
          e.getBoundingClientRect(),
        );
        const spills = element.matches("main, .card") && element.scrollWidth > element.clientWidth;
        return spills || own.left < 0 || own.right > Math.min(320, around.right);
      })
      .map((element) => element.outerHTML.slice(0, 80));

  await tab.box.fill(`Say ${MARKDOWN}`);
  await tab.box.press("Enter");
  assert.equal(await tab.box.inputValue(), `Say ${MARKDOWN}\n`);
  await tab.press("Send");
  await tab.endsWith("Regenerate");
  await tab.say(`Search ${"x".repeat(60)}`);
  await tab.endsWith("Approve Change Reject");
  await tab.picture("phone");
  await tab.press("Change");
  await attach(tab, { ...NOTES, name: `${"long".repeat(20)}.txt` });
  await tab.press("Chats");
  await tab.button("Rename").waitFor();
  await tab.picture("phone-crowded");
  assert.deepEqual(await tab.page.evaluate(sticksOut), []);
  await tab.press("Approve");
  await tab.endsWith("Searched. Regenerate");
});

scene("its text has enough contrast, in dark mode and in light", async () => {
  const tab = await visit({ viewport: { width: 860, height: 1100 } });
  await turn(tab, `Say [A link](${url}) and \`code\``, "A link and code");
  await tab.say("Pay");
  await tab.press(tab.button("Approve").first());
  await tab.fill("Reason", "Too dear");
  await tab.press("Reject");
  await tab.endsWith("Regenerate");
  await ask("let the agent go on");
  await tab.say("Delegate");
  await tab.sees(/Looking into it.*Asked by researcher/);
  await tab.block(POST);
  await tab.say("Lost");
  await tab.sees(/Asked by researcher.*Lost Not sent/, "[aria-busy=false]");

  await tab.button("Rename").waitFor();
  await tab.page.evaluate(axe.source);
  for (const colorScheme of ["dark", "light"]) {
    await tab.page.emulateMedia({ colorScheme });
    await tab.picture(colorScheme);
    const { violations, passes } = await tab.page.evaluate(() => window.axe.run({ runOnly: ["color-contrast"] }));
    assert.deepEqual(
      violations.flatMap(({ nodes }) => nodes.map((node) => node.html + node.failureSummary)),
      [],
    );
    for (const text of ["A link", "Approved", "Rejected", "Needs approval", "Not sent", "did not reach", "Send"])
      assert.ok(
        passes[0].nodes.some((node) => node.html.includes(text)),
        `${text} was not measured`,
      );

    // axe measures neither placeholders nor icons, so they must have the colour of a label that it does.
    const colours = await tab.page.evaluate(() =>
      [["dt"], ["textarea", "::placeholder"], ["nav li button"], [".user button"]].map(
        ([selector, part]) => getComputedStyle(document.querySelector(selector), part).color,
      ),
    );
    assert.equal(new Set(colours).size, 1);
  }
});

await serve();
