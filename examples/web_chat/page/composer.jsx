// The box to type in.
import { convertFileListToFileUIParts } from "ai";
import { useState } from "react";
import { id, send, stop } from "./session.js";
import { useDraft } from "./storage.js";

export function Composer({ isBusy, isLoading }) {
  const [text = "", setText] = useDraft(`draft ${id}`, localStorage);
  const [files, setFiles] = useState([]);

  async function attach({ target }) {
    const added = await convertFileListToFileUIParts(target.files);
    setFiles((files) => [...files, ...added]);
    target.value = "";
  }

  function submit(event) {
    event.preventDefault();
    if (isBusy || isLoading || !(text.trim() || files.length)) return;
    send(text.trim(), files);
    setText();
    setFiles([]);
  }

  // A phone's keyboard has no Shift+Enter, so there Enter starts a line.
  function onKeyDown(event) {
    const isPlainEnter = event.key === "Enter" && !event.shiftKey && !event.nativeEvent.isComposing;
    if (isPlainEnter && !matchMedia("(pointer: coarse)").matches) submit(event);
  }

  return (
    <form onSubmit={submit}>
      <div className="files">
        {files.map((file, index) => (
          <button key={index} type="button" title="Remove" onClick={() => setFiles(files.toSpliced(index, 1))}>
            {file.filename} ✕
          </button>
        ))}
      </div>
      <textarea
        aria-label="Message"
        placeholder="Message"
        value={text}
        onChange={(event) => setText(event.target.value)}
        onKeyDown={onKeyDown}
        autoFocus
      />
      <label>
        Attach
        <input type="file" multiple onChange={attach} />
      </label>
      {/* The second click of a double click on Send lands here. */}
      <button type="button" hidden={!isBusy} onClick={(event) => event.detail < 2 && stop()}>
        Stop
      </button>
      <button className="primary" hidden={isBusy} disabled={isLoading}>
        Send
      </button>
    </form>
  );
}
