// The backend's routes.
export const pathOf = (chatId) => `/api/chat/${encodeURIComponent(chatId)}`;

export async function request(path, options) {
  const response = await fetch(path, options);
  if (!response.ok) throw new Error(await response.text());
  return response;
}
