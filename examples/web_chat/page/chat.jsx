import { useChat } from "@ai-sdk/react";
import { useState } from "react";
import { createRoot } from "react-dom/client";
import "./chat.css";
import { Chats } from "./chats.jsx";
import { Composer } from "./composer.jsx";
import { Parts, show } from "./parts.jsx";
import * as session from "./session.js";

const SUGGESTIONS = ["Email the report to Ana", "What is the weather in Paris?", "Tell me a story"];

function App() {
  const { chat, isLoading, isOffline, problem, unsent } = session.useSession();
  const { messages, status } = useChat({ chat });
  const last = messages.at(-1);
  const isBusy = status === "submitted" || status === "streaming";
  const question = isBusy ? undefined : last?.metadata?.interrupts?.[0];
  const isAsking = question || last?.parts.some((part) => part.state === "approval-requested");
  const trouble = isOffline ? "Cannot reach the agent. Trying again…" : (problem ?? (!isBusy && last?.metadata?.error));
  const isShown = (sent) =>
    messages.some((message) => message.id === sent.id && session.textOf(message) === session.textOf(sent));

  function send(text, files = []) {
    if (question) session.answer({ [question.id]: text });
    else session.send([...files, { type: "text", text }]);
  }

  function regenerate() {
    const hasActed = last.parts.some((part) => ["output-available", "output-error"].includes(part.state));
    if (!hasActed || confirm("This turn's tools have acted, and may act again. Regenerate?")) session.regenerate();
  }

  return (
    <>
      <Chats isBusy={isBusy} />
      <main>
        <div className="thread" role="log" aria-busy={isBusy}>
          {isLoading ? <p role="status">Loading…</p> : messages.length === 0 && <Welcome send={send} />}
          {messages.map((message) => (
            <Message key={message.id} message={message} isBusy={isBusy} />
          ))}
          {!isLoading &&
            unsent
              .filter((sent) => status === "error" || !isShown(sent))
              .map((sent) => <Unsent key={sent.id} message={sent} isBusy={isBusy} />)}
          {status === "submitted" && <p role="status">Waiting for the agent…</p>}
          {question && <p className="card question">{show(question.value?.question ?? question.value)}</p>}
          {trouble && <p role="alert">{trouble}</p>}
          {!isBusy && last && !isAsking && (
            <button className="quiet" onClick={regenerate}>
              ↻ Regenerate
            </button>
          )}
        </div>
      </main>
      <Composer
        send={send}
        isBusy={isBusy}
        isLoading={isLoading}
        placeholder={question ? "Your answer" : "Message the agent"}
      />
    </>
  );
}

function Message({ message, isBusy }) {
  const [edited, setEdited] = useState();
  function save() {
    session.send([...message.parts.filter((part) => part.type === "file"), { type: "text", text: edited }], message.id);
    setEdited();
  }

  if (edited !== undefined) {
    return (
      <footer>
        <textarea
          aria-label="Edited text"
          value={edited}
          onChange={(event) => setEdited(event.target.value)}
          autoFocus
        />
        <button className="primary" disabled={isBusy || !edited.trim()} onClick={save}>
          Save
        </button>
        <button onClick={() => setEdited()}>Cancel</button>
      </footer>
    );
  }
  return (
    <article className={message.role}>
      <Parts message={message} />
      {message.role === "user" && !isBusy && (
        <button className="quiet" aria-label="Edit" onClick={() => setEdited(session.textOf(message))}>
          ✎
        </button>
      )}
    </article>
  );
}

function Unsent({ message, isBusy }) {
  return (
    <section className="card output-error unsent">
      <h3>
        <span>Not sent</span>
      </h3>
      <Parts message={message} />
      <footer>
        <button disabled={isBusy} onClick={() => session.send(message.parts, message.id)}>
          Try again
        </button>
        <button onClick={() => session.discard(message)}>Discard</button>
      </footer>
    </section>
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

createRoot(document.getElementById("app")).render(<App />);
