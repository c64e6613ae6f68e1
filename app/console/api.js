// The public API, by relative paths, so that the console works behind a proxy's prefix.

export const key = {
  get: () => sessionStorage.getItem("ptarl-key") ?? "",
  set: (value) => sessionStorage.setItem("ptarl-key", value),
};

export async function request(method, path, { json, ...options } = {}) {
  const headers = key.get() ? { Authorization: `Bearer ${key.get()}` } : {};
  if (json !== undefined) {
    options.body = JSON.stringify(json);
    headers["Content-Type"] = "application/json";
  }
  const response = await fetch(`v1/${path}`, { method, headers, ...options }).catch(() => {
    throw new Error("The service does not answer. Is it running?");
  });
  if (response.ok) return response;
  if (response.status === 401) dispatchEvent(new Event("ptarl-key-needed"));
  const { detail } = await response.json().catch(() => ({}));
  const error = new Error(detail ?? `The service answered with status ${response.status}.`);
  throw Object.assign(error, { status: response.status });
}

export const get = async (path) => (await request("GET", path)).json();
export const post = async (path, json) => (await request("POST", path, { json })).json();

export async function download(path, filename) {
  const href = URL.createObjectURL(await (await request("GET", path)).blob());
  Object.assign(document.createElement("a"), { href, download: filename }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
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

/** The algorithms, as the service's own document lists them. */
export async function algorithms() {
  const document = await (await fetch("openapi.json")).json();
  return document.components.schemas.TrainRequest.properties.algorithm.enum;
}

export const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));
