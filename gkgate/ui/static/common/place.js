// The view and what it shows live in the address, so that Back, reload and bookmarks work.

export function here() {
  const [view, query] = location.hash.slice(1).split("?");
  const options = new URLSearchParams(query);
  return { ...Object.fromEntries(options), inside: options.getAll("inside"), view };
}

/** Without a `file`, the graph stays the same. */
export function address(view, options = {}) {
  const pairs = Object.entries({ file: here().file, ...options }).flatMap(([name, value]) =>
    [value]
      .flat()
      .filter(Boolean)
      .map((each) => [name, each]),
  );
  return `#${view}?${new URLSearchParams(pairs)}`;
}

export function go(view, options) {
  location.hash = address(view, options);
}
