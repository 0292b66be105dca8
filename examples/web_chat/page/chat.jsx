import { Chat, useChat } from "@ai-sdk/react";
import { generateId, getToolName, isToolUIPart } from "ai";
import { useState } from "react";
import { createRoot } from "react-dom/client";
import "./chat.css";

const SUGGESTIONS = ["Email the report to Ana", "What is the weather in Paris?", "Tell me a story"];
const TOOL_STATES = {
  "approval-requested": "Needs approval",
  "approval-responded": "Answered",
  "output-available": "Done",
  "output-denied": "Rejected",
  "output-error": "Not completed",
};

// The chat's id is in the address, so a reload comes back to the same chat.
const id = new URLSearchParams(location.search).get("chat") || generateId();
history.replaceState(null, "", `?${new URLSearchParams({ chat: id })}`);
const api = `/api/chat/${encodeURIComponent(id)}`;

function isEveryApprovalAnswered({ messages }) {
  const states = messages.at(-1).parts.map((part) => part.state);
  return states.includes("approval-responded") && !states.includes("approval-requested");
}

// A stream only adds to the last message. Loading after each one shows the rest, such as an approval that was dropped.
const chat = new Chat({ id, sendAutomaticallyWhen: isEveryApprovalAnswered, onFinish: load });

// `chat.stop()` would only close the response. This stops the run, and the response then ends by itself.
let stopping;
const stop = () => (stopping = fetch(`${api}/stop`, { method: "POST" }).catch(console.error));

async function load() {
  const shown = chat.messages;
  await stopping; // the text so far is stored by then
  const response = await fetch(`${api}/messages`);
  const stored = response.ok ? await response.json() : shown;
  if (chat.status === "ready" && chat.messages === shown) chat.messages = stored;
}

// The second load is for a run that ends between the first two requests.
load().then(chat.resumeStream).then(load);

function App() {
  const { messages, status, error, sendMessage, regenerate } = useChat({ chat });
  const isBusy = status === "submitted" || status === "streaming";
  const question = isBusy ? undefined : messages.at(-1)?.metadata?.interrupts?.[0];
  const isAsking = question || messages.at(-1)?.parts.some((part) => part.state === "approval-requested");
  const send = (text) =>
    question ? sendMessage(undefined, { body: { resume: { [question.id]: text } } }) : sendMessage({ text });

  return (
    <>
      <header>
        <h1>Web chat</h1>
        <a href="/">New chat</a>
      </header>
      <main>
        <div className="thread" role="log" aria-busy={isBusy}>
          {messages.length === 0 && <Welcome send={send} />}
          {messages.map((message) => (
            <article key={message.id} className={message.role}>
              {message.parts.map((part, index) => (
                <Part key={index} part={part} />
              ))}
            </article>
          ))}
          {status === "submitted" && <p className="streaming" />}
          {question && <p className="card question">{show(question.value?.question ?? question.value)}</p>}
          {error && <p role="alert">{error.message}</p>}
          {!isBusy && messages.length > 0 && !isAsking && (
            <button className="quiet" onClick={() => regenerate()}>
              ↻ Regenerate
            </button>
          )}
        </div>
      </main>
      <Composer send={send} isBusy={isBusy} placeholder={question ? "Your answer" : "Message the agent"} />
    </>
  );
}

function Welcome({ send }) {
  return (
    <section className="welcome">
      <h2>What can I do for you?</h2>
      <p>Reload at any moment: the reply carries on where it was.</p>
      {SUGGESTIONS.map((text) => (
        <button key={text} onClick={() => send(text)}>
          {text}
        </button>
      ))}
    </section>
  );
}

function Part({ part }) {
  if (isToolUIPart(part)) return <Tool part={part} />;
  if (part.type === "text") return <p className={part.state}>{part.text}</p>;
  if (part.type === "reasoning") return <p className="reasoning">{part.text}</p>;
  if (part.type === "source-url") return <a href={part.url}>{part.title ?? part.url}</a>;
  return null;
}

function Tool({ part }) {
  const decide = (approved) => () => chat.addToolApprovalResponse({ id: part.approval.id, approved });
  const rows = [...Object.entries(part.input ?? {}), ...(part.output ? [["result", part.output]] : [])];
  return (
    <section className={`card ${part.state}`}>
      <h3>
        <code>{getToolName(part)}</code> <span>{TOOL_STATES[part.state] ?? "Running"}</span>
      </h3>
      <dl>
        {rows.map(([name, value], index) => (
          <div key={index}>
            <dt>{name}</dt>
            <dd>{show(value)}</dd>
          </div>
        ))}
      </dl>
      {part.state === "approval-requested" && (
        <footer>
          <button className="primary" onClick={decide(true)}>
            Approve
          </button>
          <button onClick={decide(false)}>Reject</button>
        </footer>
      )}
    </section>
  );
}

function Composer({ send, isBusy, placeholder }) {
  const [text, setText] = useState("");
  const submit = (event) => {
    event.preventDefault();
    if (isBusy || !text.trim()) return;
    send(text);
    setText("");
  };

  return (
    <form onSubmit={submit}>
      <input
        aria-label="Message"
        placeholder={placeholder}
        value={text}
        onChange={(event) => setText(event.target.value)}
        autoFocus
      />
      <button type="button" hidden={!isBusy} onClick={stop}>
        Stop
      </button>
      <button className="primary" hidden={isBusy}>
        Send
      </button>
    </form>
  );
}

const show = (value) => (typeof value === "string" ? value : JSON.stringify(value));

createRoot(document.getElementById("app")).render(<App />);
