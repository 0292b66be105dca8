// The page: the list of chats, the conversation, and the box to type in.
import { useChat } from "@ai-sdk/react";
import { useEffect, useRef } from "react";
import { createRoot } from "react-dom/client";
import "./chat.css";
import { Chats } from "./chats.jsx";
import { Composer } from "./composer.jsx";
import { Message, Question, Unsent } from "./message.jsx";
import * as session from "./session.js";

const SUGGESTIONS = ["Email the report to Ana", "What is the weather in Paris?", "Tell me a story"];

function App() {
  const { chat, isLoading, isOffline, unsent } = session.useSession();
  const { messages, status } = useChat({ chat, throttle: 50 });
  const last = messages.at(-1);
  const isBusy = status === "submitted" || status === "streaming";
  const questions = last?.metadata?.interrupts ?? [];
  const isAsking = questions.length > 0 || last?.parts.some((part) => part.state === "approval-requested");
  const failed = isBusy ? [] : unsent.filter((sent) => !session.isAmong(messages, sent));

  const main = useRef();
  useEffect(() => void (status === "submitted" && main.current.scrollTo(0, 0)), [status]);

  return (
    <>
      <Chats />
      <main ref={main}>
        <div className="thread" role="log" aria-busy={isBusy || isLoading}>
          {!isLoading && !last && !failed.length && <Welcome />}
          {messages.map((message) => (
            <Message key={message.id} message={message} isBusy={isBusy} isLive={isBusy && message === last} />
          ))}
          {!isBusy && questions.map((question) => <Question key={JSON.stringify(question)} question={question} />)}
          {last && status === "ready" && !isAsking && !isOffline && <Regenerate last={last} />}
          {failed.map((sent) => (
            <Unsent key={sent.id} sent={sent} />
          ))}
          <Notice last={last} isBusy={isBusy} />
        </div>
      </main>
      <Composer isBusy={isBusy} isLoading={isLoading} />
    </>
  );
}

function Notice({ last, isBusy }) {
  const { isLoading, isOffline, hasStopFailed, problem, speaker } = session.useSession();
  const trouble = problem ?? last?.metadata?.error;
  if (isBusy && hasStopFailed) return <p role="alert">The agent could not be stopped, and may still be working.</p>;
  if (isBusy && speaker) return <p role="status">{speaker} is working…</p>;
  if (isBusy) return last?.parts.at(-1)?.state !== "streaming" && <p role="status">Waiting for the agent…</p>;
  if (isOffline) return <p role="alert">Cannot reach the agent. Trying again…</p>;
  if (isLoading) return <p role="status">Loading…</p>;
  return trouble && <p role="alert">{trouble}</p>;
}

function Regenerate({ last }) {
  const hasActed = last.parts.some((part) => ["output-available", "output-error"].includes(part.state));
  const isSure = () => !hasActed || confirm("This turn's tools have acted, and may act again. Regenerate?");
  return (
    <button className="quiet" onClick={() => isSure() && session.regenerate()}>
      ↻ Regenerate
    </button>
  );
}

function Welcome() {
  return (
    <section className="welcome">
      <h2>What can I do for you?</h2>
      <p>Reload at any moment: the reply carries on where it was.</p>
      {SUGGESTIONS.map((text) => (
        <button key={text} onClick={() => session.send(text)}>
          {text}
        </button>
      ))}
    </section>
  );
}

createRoot(document.getElementById("app")).render(<App />);
