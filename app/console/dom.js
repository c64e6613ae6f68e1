// Every string becomes a text node, so no column name or cell is ever read as markup.

const FOCUSABLE = "a[href], button, input, select, textarea, summary, .scroll";
const awaited = new WeakMap(); // the control that had the focus in a part which is still loading

export function h(tag, attributes = {}, ...children) {
  const [name, ...classes] = tag.split(".");
  const element = document.createElement(name || "div");
  element.classList.add(...classes);
  for (const [key, value] of Object.entries(attributes)) {
    if (key.startsWith("on")) element.addEventListener(key.slice(2), value);
    else if (value != null && value !== false) element.setAttribute(key, value === true ? "" : value);
  }
  element.append(...nodes(children));
  return element;
}

const nodes = (children) => children.flat(Infinity).filter((child) => child != null && child !== false && child !== "");

const identity = (control) =>
  `${control.tagName} ${control.name || control.ariaLabel || control.getAttribute("href") || control.textContent}`;

const twins = (element, id) => [...element.querySelectorAll(FOCUSABLE)].filter((control) => identity(control) === id);

/** Replaces what `element` holds. The focus, scrolled or unfolded tables and open details stay as they were. */
export function fill(element, ...children) {
  const active = document.activeElement;
  const hadFocus = element.contains(active) && !element.matches(FOCUSABLE);
  if (hadFocus && active !== element) awaited.set(element, { id: identity(active), place: twins(element, identity(active)).indexOf(active) });
  const scrolled = new Map([...element.querySelectorAll(".scroll")].map((box) => [identity(box), [box.scrollLeft, box.scrollTop]]));
  const opened = new Set([...element.querySelectorAll("details[open] > summary, .scroll.whole")].map(identity));

  element.replaceChildren(...nodes(children));

  for (const summary of element.querySelectorAll("summary")) summary.parentNode.open ||= opened.has(identity(summary));
  for (const box of element.querySelectorAll(".scroll:not(.whole)")) if (opened.has(identity(box))) box.showAll?.();
  for (const box of element.querySelectorAll(".scroll")) if (scrolled.has(identity(box))) box.scrollTo(...scrolled.get(identity(box)));
  if (hadFocus) {
    const found = twins(element, awaited.get(element)?.id);
    focusNear(found[awaited.get(element)?.place] ?? found[0] ?? element);
  }
  return element;
}

/** Unfolds what hides it, and focuses it. */
export function reveal(control) {
  for (let box = control; (box = box.parentElement?.closest("details")); ) box.open = true;
  control.focus();
}

/** Focuses `element`, or if it cannot be seen, the nearest part around it that can. */
function focusNear(element) {
  while (element && !element.checkVisibility()) element = element.parentElement;
  if (element && !element.matches(FOCUSABLE)) element.tabIndex = -1;
  element?.focus({ preventScroll: true });
}
