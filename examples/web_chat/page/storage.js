// What the browser keeps, so that typed text is never lost.
import { generateId } from "ai";
import { useState } from "react";

export function read(key, storage = localStorage) {
  return JSON.parse(storage.getItem(key)) ?? undefined;
}

export function write(key, value, storage = localStorage) {
  if (value === undefined) storage.removeItem(key);
  else storage.setItem(key, JSON.stringify(value));
}

// Like `useState`, but it survives a reload. By default it goes with the tab.
export function useDraft(key, storage = sessionStorage) {
  const [draft, setDraft] = useState(() => read(key, storage));
  return [draft, (text) => (setDraft(text), write(key, text, storage))];
}

// A chat with no message is in no list. If text was left in one, it comes back as the next new chat.
export function newChatId() {
  const last = read("empty chat");
  const id = read(`draft ${last}`) || read(`unsent ${last}`) ? last : generateId();
  write("empty chat", id);
  return id;
}

export function markUsed(id) {
  if (read("empty chat") === id) write("empty chat");
}
