// The public API, by relative paths, so that the console works behind a proxy's prefix.

export const key = {
  get: () => sessionStorage.getItem("ptarl-key") ?? "",
  set: (value) => sessionStorage.setItem("ptarl-key", value),
};

/** What is null or undefined is left out, and a list is repeated. */
export function parameters(values = {}) {
  const pairs = Object.entries(values).flatMap(([name, value]) => [value].flat().map((one) => [name, one]));
  return new URLSearchParams(pairs.filter(([, value]) => value != null));
}

export async function request(method, path, { json, query, headers = {}, ...options } = {}) {
  headers.Prefer = "notices";
  if (key.get()) headers.Authorization = `Bearer ${key.get()}`;
  if (json !== undefined) {
    options.body = JSON.stringify(json);
    headers["Content-Type"] = "application/json";
  }
  const address = `v1/${path}${query ? `?${parameters(query)}` : ""}`;
  const response = await fetch(address, { method, headers, ...options }).catch(() => {
    const file = options.body instanceof FormData ? " If the file has changed since you chose it, choose it again." : "";
    throw Object.assign(new Error(`The service does not answer. Is it running?${file}`), { mayPass: true });
  });
  if (response.ok) return response;
  if (response.status === 401) dispatchEvent(new Event("ptarl-key-needed"));
  const { status } = response;
  const problem = await response.json().catch(() => ({}));
  const error = new Error(problem.detail ?? `The service answered with status ${status}.`);
  throw Object.assign(error, problem, { status, mayPass: status >= 500 || status === 429 || status === 408 });
}

export const call = async (method, path, options) => (await request(method, path, options)).json();
export const get = (path, query) => call("GET", path, { query });
export const post = (path, json) => call("POST", path, { json });

/** A request's options that send `file`. Its fields go in the form, since a query has little room. */
export function withFile(file, fields) {
  const body = new FormData();
  for (const [name, value] of parameters(fields)) body.append(name, value);
  body.append("file", file);
  return { body };
}

/** For `catch`: null in place of a refusal with one of these statuses. */
export const nullOn = (...statuses) => (error) => (statuses.includes(error.status) ? null : Promise.reject(error));

/** The first `nPages` of a list. */
export async function pages(path, query, nPages = Infinity) {
  const items = [];
  let cursor;
  do {
    const page = await get(path, { ...query, cursor });
    items.push(...page.items);
    cursor = page.next && new URLSearchParams(page.next.split("?")[1]).get("cursor");
  } while (cursor && --nPages);
  return { items, hasMore: Boolean(cursor) };
}

/** Server-sent events, in the bunches in which they arrive. EventSource cannot send a key. */
export async function* events(path, signal) {
  const response = await request("GET", path, { signal });
  const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  for (let part; !(part = await reader.read()).done; ) {
    const blocks = (rest + part.value).split("\n\n");
    rest = blocks.pop();
    yield blocks
      .map((block) => Object.fromEntries(block.split("\n").map((line) => line.split(/: (.*)/s))))
      .filter((event) => event.data)
      .map((event) => ({ ...event, data: JSON.parse(event.data) }));
  }
}
