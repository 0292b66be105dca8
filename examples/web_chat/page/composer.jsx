// The box to type in. Its draft survives a reload.
import { convertFileListToFileUIParts } from "ai";
import { useState } from "react";
import { id, stop } from "./session.js";

export function Composer({ send, isBusy, isLoading, placeholder }) {
  const [text, setText] = useState(localStorage.getItem(`draft ${id}`) ?? "");
  const [files, setFiles] = useState([]);

  function type(draft) {
    setText(draft);
    localStorage.setItem(`draft ${id}`, draft);
  }

  async function attach({ target }) {
    setFiles([...files, ...(await convertFileListToFileUIParts(target.files))]);
    target.value = "";
  }

  function submit(event) {
    event.preventDefault();
    if (isBusy || isLoading || !(text.trim() || files.length)) return;
    send(text, files);
    type("");
    setFiles([]);
  }

  const onKeyDown = (event) =>
    event.key === "Enter" && !event.shiftKey && !event.nativeEvent.isComposing && submit(event);
  return (
    <form onSubmit={submit}>
      {files.map((file, index) => (
        <button key={index} type="button" onClick={() => setFiles(files.toSpliced(index, 1))}>
          {file.filename} ✕
        </button>
      ))}
      <textarea
        aria-label="Message"
        placeholder={placeholder}
        value={text}
        onChange={(event) => type(event.target.value)}
        onKeyDown={onKeyDown}
        autoFocus
      />
      <label title="Attach a file">
        Attach
        <input type="file" aria-label="Attach a file" multiple onChange={attach} />
      </label>
      <button type="button" hidden={!isBusy} onClick={(event) => event.detail < 2 && stop()}>
        Stop
      </button>
      <button className="primary" hidden={isBusy} disabled={isLoading}>
        Send
      </button>
    </form>
  );
}
