// Work that takes time, and how its waiting, its failure and its going stale are shown.

import { fill, h } from "./dom.js";
import { problem } from "./messages.js";
import { loading } from "./widgets.js";

const pause = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/** A place for the answer to the newest question. An older answer is never shown, however late. */
export function answerPlace() {
  const element = h(".stack.part");
  let asked;
  function clear(...content) {
    asked?.abort();
    fill(element, content);
  }
  async function show(build, waiting) {
    clear(loading(waiting));
    const { signal } = (asked = new AbortController());
    const retry = () => h(".actions", {}, h("button", { type: "button", onclick: () => show(build, waiting) }, "Try again"));
    const content = await build(signal).catch((error) => [problem(error), error.mayPass && retry()]);
    if (!signal.aborted) fill(element, content);
  }
  return { element, clear, show };
}

/** A part of a page that loads by itself, so that its failure spoils no other. */
export function later(build, waiting) {
  const place = answerPlace();
  place.show(build, waiting);
  return place.element;
}

/** A handler that runs once at a time, and shows in `status` what it returns, or its failure. */
export function guarded(status, action) {
  let isBusy = false;
  return async (event) => {
    event.preventDefault();
    if (isBusy) return;
    const button = event.submitter ?? event.currentTarget;
    button.ariaDisabled = isBusy = true; // `disabled` would drop the keyboard's focus
    fill(status);
    try {
      fill(status, await action(event));
    } catch (error) {
      fill(status, problem(error)).scrollIntoView({ block: "nearest" });
    }
    button.ariaDisabled = isBusy = false;
  };
}

/** Repeats `step` while the page is open, until it returns true. It outlasts an outage. */
export async function keepUp(signal, status, milliseconds, step) {
  for (let isDone = false; !isDone && !signal.aborted; await pause(milliseconds)) {
    if (document.hidden) continue;
    try {
      isDone = await step();
      fill(status);
    } catch (error) {
      if (!status.firstChild) fill(status, problem(error));
      isDone = !error.mayPass;
      await pause(2000);
    }
  }
}

/** Repeats `step` from a while on, but only while `element` is seen; and at once when it comes back into sight. */
export function keepFresh(element, signal, status, milliseconds, step) {
  let [last, wasSeen] = [Date.now(), true];
  keepUp(signal, status, 250, async () => {
    const isSeen = element.checkVisibility();
    const isDue = isSeen && (!wasSeen || Date.now() - last >= milliseconds);
    if (element.isConnected) wasSeen = isSeen;
    if (isDue || (isSeen && status.firstChild)) await step().then(() => (last = Date.now()));
  });
}

/** Draws `place` again only when the data has changed, so that a selection in it lasts. */
export function whenChanged(place, draw) {
  let shown;
  return (data, state = data) => {
    const now = JSON.stringify(state);
    if (now !== shown) fill(place, draw(data));
    shown = now;
  };
}
