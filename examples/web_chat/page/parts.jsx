// The parts of a message: text, files, and a card for each tool call.
import { getToolName, isToolUIPart } from "ai";
import { useEffect, useState } from "react";
import { Markdown, Picture } from "./markdown.jsx";
import { decide, id, pathOf, request, useSession } from "./session.js";

const STATES = {
  "approval-requested": "Needs approval",
  "output-available": "Done",
  "output-denied": "Rejected",
  "output-error": "No result",
};
export const show = (value) => (typeof value === "string" ? value : JSON.stringify(value));

const workOf = (callId) => request(`${pathOf(id)}/messages?${new URLSearchParams({ toolCallId: callId })}`);

export function Parts({ message }) {
  return message.parts.map((part, index) => {
    if (isToolUIPart(part)) return <Tool key={part.toolCallId + index} part={part} message={message} />;
    if (part.type === "text")
      return message.role === "user" ? <p key={index}>{part.text}</p> : <Markdown key={index} text={part.text} />;
    if (part.type === "reasoning")
      return (
        <p key={index} className="reasoning">
          {part.text}
        </p>
      );
    if (part.type === "source-url")
      return (
        <a key={index} href={part.url}>
          {part.title ?? part.url}
        </a>
      );
    if (part.type !== "file") return null;
    return part.mediaType.startsWith("image/") ? (
      <Picture key={index} url={part.url} name={part.filename} />
    ) : (
      <p key={index}>File: {part.filename ?? part.mediaType}</p>
    );
  });
}

function Tool({ part, message }) {
  const verdict = part.approval?.approved ? "Approved" : "Rejected";
  const state = part.state === "approval-responded" ? verdict : (STATES[part.state] ?? "Running");
  const outcome = { result: part.output, reason: part.approval?.reason, problem: part.errorText };
  const rows = [...Object.entries(part.input ?? {}), ...Object.entries(outcome).filter(([, value]) => value)];
  return (
    <section className={`card ${part.state}`}>
      <h3>
        <code>{getToolName(part)}</code> <span>{state}</span>
      </h3>
      <dl>
        {rows.map(([name, value], index) => (
          <div key={index}>
            <dt>{name}</dt>
            <dd>{show(value)}</dd>
          </div>
        ))}
      </dl>
      {part.state === "approval-requested" ? (
        <Approval part={part} message={message} />
      ) : (
        <Subagent callId={part.toolCallId} />
      )}
    </section>
  );
}

// Live while the subagent works. Later its work is loaded on request, since few calls have any.
function Subagent({ callId }) {
  const live = useSession().subagents?.[callId];
  const [stored, setStored] = useState();
  const load = () => workOf(callId).then(setStored, () => {});
  if (!live && !stored)
    return (
      <button className="quiet" aria-label="Show its work" title="Show its work" onClick={load}>
        ⋯
      </button>
    );
  if (!live && !stored.length) return <p className="reasoning">This call had no subagent.</p>;
  return (
    <aside className="reasoning">
      <strong>{live?.name ?? stored?.[0].metadata.name ?? "Subagent"}</strong>
      {live ? <Markdown text={live.text} /> : stored.map((message) => <Parts key={message.id} message={message} />)}
    </aside>
  );
}

// A subagent's call is in that subagent's work, under one of the message's unfinished calls.
async function askerOf(callId, message) {
  for (const parent of message.parts.filter((part) => part.state === "input-available")) {
    const work = await workOf(parent.toolCallId);
    const own = work.find(({ parts }) => parts.some((part) => part.toolCallId === callId));
    if (own) return own.metadata.name ?? getToolName(parent);
  }
}

function Approval({ part, message }) {
  const [asker, setAsker] = useState();
  useEffect(() => void askerOf(part.toolCallId, message).then(setAsker, () => {}), [part.toolCallId]);
  const [reason, setReason] = useState("");
  const [edited, setEdited] = useState();
  const editedArgs = edited === undefined ? undefined : objectIn(edited);
  return (
    <footer>
      {asker && <p>Asked by {asker}</p>}
      {edited !== undefined && (
        <textarea aria-label="Arguments" rows={5} value={edited} onChange={(event) => setEdited(event.target.value)} />
      )}
      <button
        className="primary"
        disabled={editedArgs === null}
        onClick={() => decide(part.approval.id, { approved: true, editedArgs })}
      >
        Approve
      </button>
      {edited === undefined && <button onClick={() => setEdited(JSON.stringify(part.input, null, 2))}>Change</button>}
      <button onClick={() => decide(part.approval.id, { approved: false, reason: reason || undefined })}>Reject</button>
      <input
        aria-label="Reason"
        placeholder="Reason"
        value={reason}
        onChange={(event) => setReason(event.target.value)}
      />
    </footer>
  );
}

function objectIn(text) {
  try {
    return text.trim().startsWith("{") ? JSON.parse(text) : null;
  } catch {
    return null;
  }
}
