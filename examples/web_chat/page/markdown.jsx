// Markdown as React elements. No HTML is ever parsed, so a model's markup shows as text.
import { Lexer } from "marked";
import { Fragment, useState } from "react";

const TAGS = {
  paragraph: "p",
  strong: "strong",
  em: "em",
  del: "del",
  blockquote: "blockquote",
  heading: "h4",
  list_item: "li",
};
const isWeb = (url) => /^https?:\/\//i.test(url);

export const Markdown = ({ text }) => <div className="markdown">{draw(Lexer.lex(text))}</div>;

// Loading a remote image would tell its host whatever the model has put in the address.
export function Picture({ url, name }) {
  const [isWanted, setWanted] = useState(url.startsWith("data:image/"));
  if (isWanted) return <img src={url} alt={name ?? ""} referrerPolicy="no-referrer" />;
  if (!isWeb(url) || !URL.canParse(url)) return name;
  return <button onClick={() => setWanted(true)}>Load image from {new URL(url).host}</button>;
}

const draw = (tokens) => tokens.map((token, index) => <Fragment key={index}>{element(token)}</Fragment>);

function element(token) {
  const inner = token.tokens ? draw(token.tokens) : token.text;
  const Tag = TAGS[token.type];
  if (Tag) return <Tag>{inner}</Tag>;
  if (token.type === "list")
    return token.ordered ? <ol start={token.start}>{draw(token.items)}</ol> : <ul>{draw(token.items)}</ul>;
  if (token.type === "code") return <pre>{token.text}</pre>;
  if (token.type === "codespan") return <code>{token.text}</code>;
  if (token.type === "br") return <br />;
  if (token.type === "hr") return <hr />;
  if (token.type === "image") return <Picture url={token.href} name={token.text} />;
  if (token.type === "link" && isWeb(token.href))
    return (
      <a href={token.href} target="_blank" rel="noreferrer">
        {inner}
      </a>
    );
  if (token.type !== "table") return inner;
  const row = (cells, key) => (
    <tr key={key}>
      {cells.map((cell, index) => (
        <td key={index}>{draw(cell.tokens)}</td>
      ))}
    </tr>
  );
  return (
    <table>
      <tbody>{[token.header, ...token.rows].map(row)}</tbody>
    </table>
  );
}
