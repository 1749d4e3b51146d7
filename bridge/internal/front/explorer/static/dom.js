// Builds the page. Strings become text nodes, so nothing that a server wrote is read as markup.

export function el(tag, properties, ...children) {
  const node = Object.assign(document.createElement(tag), properties);
  node.append(...children.filter(Boolean));
  return node;
}

export const paragraph = (text, className = "") => text && el("p", { className }, String(text));

// Indents JSON without parsing it, which would round large numbers.
export function indent(text) {
  let depth = 0;
  const newline = () => "\n" + "  ".repeat(Math.min(Math.max(depth, 0), 40));
  return text.replace(/"[^"\\]*(?:\\.[^"\\]*)*"|\{\}|\[\]|[{}[\],:]|\s+/g, (token) => {
    if (token === "{" || token === "[") return depth++, token + newline();
    if (token === "}" || token === "]") return depth--, newline() + token;
    if (token === ",") return token + newline();
    return token === ":" ? ": " : token.trim();
  });
}
