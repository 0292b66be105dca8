// The visitor's chats. On a phone they fold away behind a button.
import { useEffect, useState } from "react";
import { pathOf, request } from "./api.js";
import { id, useSession } from "./session.js";
import { write } from "./storage.js";

const PAGE = 50;

async function listChats(pages, signal) {
  const chats = new Map(); // by id, since a chat that moves up meanwhile pushes another onto the next page
  for (let offset = 0; offset < pages * PAGE; offset += PAGE) {
    const page = await request(`/api/chat?limit=${PAGE}&offset=${offset}`, { signal });
    for (const chat of await page.json()) chats.set(chat.id, chat);
  }
  return [...chats.values()];
}

export function Chats() {
  const { changedAt } = useSession();
  const [chats, setChats] = useState([]);
  const [pages, setPages] = useState(1);
  const [editedAt, setEditedAt] = useState();
  const [isOpen, setOpen] = useState(false);

  useEffect(() => {
    const loading = new AbortController();
    listChats(pages, loading.signal).then(setChats, () => {});
    return () => loading.abort();
  }, [changedAt, editedAt, pages]);

  async function rename(chat) {
    const title = prompt("Rename this chat", chat.title ?? "");
    if (!title?.trim()) return;
    await request(pathOf(chat.id), { method: "PATCH", body: JSON.stringify({ title }) });
    setEditedAt(Date.now());
  }

  async function remove(chat) {
    if (!confirm(`Delete "${titleOf(chat)}"?`)) return;
    await request(pathOf(chat.id), { method: "DELETE" });
    for (const kind of ["draft", "unsent"]) write(`${kind} ${chat.id}`);
    if (chat.id === id) location.assign("/");
    else setEditedAt(Date.now());
  }

  return (
    <nav>
      <button className="quiet" aria-expanded={isOpen} onClick={() => setOpen(!isOpen)}>
        ☰ Chats
      </button>
      <a href="/">+ New chat</a>
      <ul>
        {chats.map((chat) => (
          <li key={chat.id} aria-current={chat.id === id}>
            <a href={`?${new URLSearchParams({ chat: chat.id })}`}>{titleOf(chat)}</a>
            <button className="quiet" aria-label="Rename" title="Rename" onClick={() => rename(chat).catch(complain)}>
              ✎
            </button>
            <button className="quiet" aria-label="Delete" title="Delete" onClick={() => remove(chat).catch(complain)}>
              ✕
            </button>
          </li>
        ))}
        {chats.length >= pages * PAGE && (
          <li>
            <button className="quiet" onClick={() => setPages(pages + 1)}>
              Older chats
            </button>
          </li>
        )}
      </ul>
    </nav>
  );
}

const titleOf = (chat) => chat.title || "Untitled";
const complain = (error) => alert(`That did not work. ${error.message}`);
