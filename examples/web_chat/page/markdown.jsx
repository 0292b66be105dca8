// Markdown. A model's HTML shows as text, and only links to the web or to an email address work.
import { memo, useState } from "react";
import ReactMarkdown from "react-markdown";
import gfm from "remark-gfm";

export function Link({ href, children }) {
  if (!/^(https?:\/\/|mailto:)/i.test(href)) return children;
  return (
    <a href={href} target="_blank" rel="noreferrer">
      {children}
    </a>
  );
}

// Loading a remote image would tell its host whatever the model has put in the address.
export function Picture({ src = "", alt = "" }) {
  const [allowed, allow] = useState();
  if (src === allowed || src.startsWith("data:image/")) return <img src={src} alt={alt} referrerPolicy="no-referrer" />;
  if (!/^https?:\/\//i.test(src) || !URL.canParse(src)) return alt;
  return (
    <button title={src} onClick={() => allow(src)}>
      Load image from {new URL(src).host}
    </button>
  );
}

// `Link` and `Picture` judge each address, so none is changed on the way to them.
const OPTIONS = { remarkPlugins: [gfm], components: { a: Link, img: Picture }, urlTransform: (url) => url };

export const Markdown = memo(({ text }) => (
  <div className="markdown">
    <ReactMarkdown {...OPTIONS}>{text}</ReactMarkdown>
  </div>
));
