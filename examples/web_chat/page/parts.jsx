// The parts of a message: text, files, and a card for each tool call. `isLive` says that it is being streamed.
import { getToolName, isToolUIPart } from "ai";
import { useEffect, useRef, useState } from "react";
import { pathOf, request } from "./api.js";
import { Approval } from "./approval.jsx";
import { Link, Markdown, Picture } from "./markdown.jsx";
import { id, useSession } from "./session.js";

const OUTCOMES = { "output-available": "Done", "output-error": "No result" };
export const show = (value) => (typeof value === "string" ? value : JSON.stringify(value));

export function Parts({ message, isLive }) {
  return message.parts.map((part, index) =>
    isToolUIPart(part) ? (
      <Tool key={part.toolCallId + index} part={part} message={message} isLive={isLive} />
    ) : (
      <Part key={index} part={part} role={message.role} />
    ),
  );
}

function Part({ part, role }) {
  if (part.type === "text") return role === "user" ? <p>{part.text}</p> : <Markdown text={part.text} />;
  if (part.type === "reasoning") return <p className="aside">{part.text}</p>;
  if (part.type === "source-url") return <Link href={part.url}>{part.title ?? part.url}</Link>;
  if (part.type !== "file") return null;
  if (part.mediaType.startsWith("image/")) return <Picture src={part.url} alt={part.filename ?? "Image"} />;
  const name = part.filename ?? part.mediaType;
  if (!part.url.startsWith("data:")) return <Link href={part.url}>{name}</Link>;
  return (
    <a href={part.url} download={part.filename ?? "file"}>
      {name}
    </a>
  );
}

function Tool({ part, message, isLive }) {
  const { decisions } = useSession();
  const held = part.state === "approval-requested" ? decisions[part.approval.id] : undefined;
  const { approved, reason } = held ?? part.approval ?? {};
  const isAsking = part.state === "approval-requested" && !held;
  const progress = OUTCOMES[part.state] ?? (isLive ? "Running" : "Waiting");
  const label = approved === false ? "Rejected" : approved ? `Approved · ${progress}` : progress;
  const outcome = Object.entries({ result: part.output, reason, problem: part.errorText });
  const rows = [...Object.entries(held?.editedArgs ?? part.input ?? {}), ...outcome.filter(([, value]) => value)];
  return (
    <section className={`card ${approved === false ? "output-denied" : part.state}`}>
      <header>
        <code>{getToolName(part)}</code> <span>{isAsking ? "Needs approval" : label}</span>
      </header>
      <dl>
        {rows.map(([name, value], index) => (
          <div key={index}>
            <dt>{name}</dt>
            <dd>{show(value)}</dd>
          </div>
        ))}
      </dl>
      {isAsking && <Asker callId={part.toolCallId} message={message} isLive={isLive} />}
      {isAsking ? <Approval part={part} isLive={isLive} /> : <Subagent part={part} isLive={isLive} />}
    </section>
  );
}

const workOf = async (toolCallId) =>
  (await request(`${pathOf(id)}/messages?${new URLSearchParams({ toolCallId })}`)).json();

// Streamed while the subagent works. Only a request tells whether a stored call had one, so that waits until it is seen.
function Subagent({ part, isLive }) {
  const live = useSession().subagents[part.toolCallId];
  const [stored, setStored] = useState([]);
  const place = useRef();

  useEffect(() => {
    if (isLive) return;
    let isCurrent = true;
    const observer = new IntersectionObserver(async (entries) => {
      if (!entries.some((entry) => entry.isIntersecting)) return;
      observer.disconnect();
      const work = await workOf(part.toolCallId).catch(() => []);
      if (isCurrent) setStored(work);
    });
    observer.observe(place.current.parentElement);
    return () => ((isCurrent = false), observer.disconnect());
  }, [isLive, part.state]);

  const isStreamed = live && (isLive || !stored.length);
  return (
    <div ref={place} className="aside" hidden={!live && !stored.length}>
      <strong>{live?.name ?? stored[0]?.metadata.name ?? getToolName(part)}</strong>
      {isStreamed ? (
        <Markdown text={live.text} />
      ) : (
        stored.map((message) => <Parts key={message.id} message={message} />)
      )}
    </div>
  );
}

// A subagent's call is in that subagent's work, under one of the message's unfinished calls.
function Asker({ callId, message, isLive }) {
  const [name, setName] = useState();
  async function find() {
    for (const parent of message.parts.filter((part) => part.state === "input-available")) {
      const work = await workOf(parent.toolCallId);
      const own = work.find(({ parts }) => parts.some((part) => part.toolCallId === callId));
      if (own) return own.metadata.name ?? getToolName(parent);
    }
  }
  useEffect(() => void (isLive || find().then(setName, () => {})), [callId, isLive]);
  return name && <small>Asked by {name}</small>;
}
