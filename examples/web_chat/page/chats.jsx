// The visitor's chats.
import { useEffect, useState } from "react";
import { id, pathOf, request } from "./session.js";

export function Chats({ isBusy }) {
  const [chats, setChats] = useState([]);
  const load = () => request("/api/chat?limit=100").then(setChats, () => {});
  const failed = (error) => alert(error.message);
  useEffect(() => void load(), [isBusy]);

  function rename(chat) {
    const title = prompt("Rename this chat", chat.title);
    if (title?.trim())
      request(pathOf(chat.id), { method: "PATCH", body: JSON.stringify({ title }) }).then(load, failed);
  }

  function remove(chat) {
    const next = chat.id === id ? () => location.assign("/") : load;
    if (confirm(`Delete "${chat.title}"?`)) request(pathOf(chat.id), { method: "DELETE" }).then(next, failed);
  }

  return (
    <nav>
      <a href="/">+ New chat</a>
      {chats.map((chat) => (
        <div key={chat.id} aria-current={chat.id === id}>
          <a href={`?${new URLSearchParams({ chat: chat.id })}`}>{chat.title || "Untitled"}</a>
          <button className="quiet" aria-label="Rename" onClick={() => rename(chat)}>
            ✎
          </button>
          <button className="quiet" aria-label="Delete" onClick={() => remove(chat)}>
            ✕
          </button>
        </div>
      ))}
    </nav>
  );
}
