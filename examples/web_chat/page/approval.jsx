// The choice on a call that needs approval: run it, run it with other arguments, or reject it.
import { decide } from "./session.js";
import { useDraft } from "./storage.js";

export function Approval({ part, isLive }) {
  const [reason = "", setReason] = useDraft(`reason ${part.toolCallId} ${part.approval.id}`);
  const [edited, setEdited] = useDraft(`arguments ${part.toolCallId} ${part.approval.id}`);
  const isEditing = edited !== undefined;
  const editedArgs = isEditing ? objectIn(edited) : undefined;
  const approve = () => decide(part.approval.id, { approved: true, editedArgs });
  const reject = () => decide(part.approval.id, { approved: false, reason: reason.trim() || undefined });

  return (
    <fieldset className="actions" disabled={isLive}>
      {isEditing && (
        <textarea aria-label="Arguments" value={edited} onChange={(event) => setEdited(event.target.value)} />
      )}
      {editedArgs === null && <small role="alert">The arguments must be a JSON object.</small>}
      <button className="primary" disabled={editedArgs === null} onClick={approve}>
        Approve
      </button>
      <button onClick={() => setEdited(isEditing ? undefined : JSON.stringify(part.input, null, 2))}>
        {isEditing ? "Undo" : "Change"}
      </button>
      <button onClick={reject}>Reject</button>
      <input
        aria-label="Reason to reject"
        placeholder="Reason to reject"
        value={reason}
        onChange={(event) => setReason(event.target.value)}
      />
    </fieldset>
  );
}

function objectIn(text) {
  try {
    return text.trim().startsWith("{") ? JSON.parse(text) : null;
  } catch {
    return null;
  }
}
