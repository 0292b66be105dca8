// What the conversation is made of: messages, the agent's questions, and messages that were not sent.
import { Parts, show } from "./parts.jsx";
import { answer, discard, send, textOf, unsentFiles } from "./session.js";
import { useDraft } from "./storage.js";

export function Message({ message, isBusy, isLive }) {
  const [edited, setEdited] = useDraft(`edit ${message.id}`);
  const files = message.parts.filter((part) => part.type === "file");

  function save() {
    send(edited.trim(), files, message.id);
    setEdited();
  }

  if (edited !== undefined) {
    return (
      <div className="actions">
        <textarea
          aria-label="Edited text"
          value={edited}
          onChange={(event) => setEdited(event.target.value)}
          autoFocus
        />
        <button className="primary" disabled={isBusy || !(edited.trim() || files.length)} onClick={save}>
          Save
        </button>
        <button onClick={() => setEdited()}>Cancel</button>
      </div>
    );
  }
  return (
    <article className={message.role}>
      <Parts message={message} isLive={isLive} />
      {message.role === "user" && !isBusy && (
        <button className="quiet" aria-label="Edit" title="Edit" onClick={() => setEdited(textOf(message))}>
          ✎
        </button>
      )}
    </article>
  );
}

export function Question({ question }) {
  const [text = "", setText] = useDraft(`answer ${JSON.stringify(question)}`);
  return (
    <section className="card question">
      <p>{show(question.value?.question ?? question.value)}</p>
      <div className="actions">
        <textarea aria-label="Your answer" value={text} onChange={(event) => setText(event.target.value)} />
        <button className="primary" disabled={!text.trim()} onClick={() => answer({ [question.id]: text })}>
          Answer
        </button>
      </div>
    </section>
  );
}

export function Unsent({ sent }) {
  const files = unsentFiles[sent.id];
  return (
    <section className="card unsent">
      <header>
        <p>{sent.text}</p> <span>Not sent</span>
      </header>
      {sent.names.length > 0 && <small>{`${files ? "With" : "Attach again:"} ${sent.names.join(", ")}`}</small>}
      <div className="actions">
        <button disabled={!sent.text && !files} onClick={() => send(sent.text, files, sent.id)}>
          Try again
        </button>
        <button onClick={() => discard(sent.id)}>Discard</button>
      </div>
    </section>
  );
}
