// What the scripts share. Each does what a user would, and prints what its page showed at each `note`.
export const { AGENT_URL, CHAT } = process.env;

// A browser adds the page's origin, and its cookie.
export const { fetch: plainFetch } = globalThis;
export const network = {
  send(url, options) {
    const headers = new Headers(options?.headers);
    headers.set("cookie", "user=ana");
    return plainFetch(String(url).replace(/^\/api\/chat/, AGENT_URL), { ...options, headers });
  },
};
globalThis.fetch = (url, options) => network.send(url, options);

// `subscribe` takes a function to call after each change.
export function until(subscribe, condition) {
  return new Promise((resolve, reject) => {
    setTimeout(reject, 120_000, new Error(`Never ${condition}, after ${JSON.stringify(notes)}`));
    subscribe(() => condition() && resolve());
    if (condition()) resolve();
  });
}

const notes = {};
export const note = (name, value) => void (notes[name] = JSON.parse(JSON.stringify(value)));
export const end = () => process.stdout.write(`\n${JSON.stringify(notes)}`, () => process.exit());
