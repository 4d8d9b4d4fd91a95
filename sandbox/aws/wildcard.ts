/** `*` is any text and `?` any character, unless a backslash comes before it. */
export function wildcardMatcher(pattern: string): (text: string) => boolean {
  if (!/[*?\\]/.test(pattern)) return (text) => text === pattern;
  const source = pattern.replace(/\\?./gs, (token) => {
    if (token === "*") return ".*";
    return token === "?" ? "." : token.slice(-1).replace(/[\\^$.*+?()[\]{}|]/, "\\$&");
  });
  const expression = new RegExp(`^${source}$`, "s");
  return (text) => expression.test(text);
}
