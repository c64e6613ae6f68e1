import { h } from "./dom.js";

/** Whether the user agrees. The browser gives the focus back when the dialog closes. */
export function ask(title, content, action) {
  const buttons = h(".actions", {}, h("button.primary", { value: "yes" }, action), h("button", { autofocus: true }, "Cancel"));
  const dialog = h("dialog", { "aria-label": title }, h("form", { method: "dialog" }, h("h2", {}, title), content, buttons));
  document.body.append(dialog);
  dialog.showModal();
  addEventListener("hashchange", () => dialog.close(), { once: true });
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => (dialog.remove(), resolve(dialog.returnValue === "yes")));
  });
}
