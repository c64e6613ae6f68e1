// What has been chosen for training on a dataset. It lasts as long as the browser's tab.

const keyOf = (datasetId) => `ptarl-draft-${datasetId}`;

export function carryOver(fromId, toId) {
  const stored = sessionStorage.getItem(keyOf(fromId));
  if (stored) sessionStorage.setItem(keyOf(toId), stored);
}

export function draftOf(dataset) {
  const stored = JSON.parse(sessionStorage.getItem(keyOf(dataset.id)) ?? "{}");
  const [fields, types, uses] = [stored.fields ?? {}, new Map(stored.types), new Map(stored.uses)];
  return Object.assign(new EventTarget(), {
    fields,
    types,
    uses,
    save: () => sessionStorage.setItem(keyOf(dataset.id), JSON.stringify({ fields, types: [...types], uses: [...uses] })),

    /** The dataset's, each with its chosen `type` and whether it is `used`. */
    columns: () =>
      dataset.columns.map((column) => {
        const type = types.get(column.name) ?? column.type;
        const used = type !== "identifier" && (uses.get(column.name) ?? true);
        return { ...column, type, used, isRetyped: type !== column.type };
      }),
  });
}
