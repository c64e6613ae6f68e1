// What has been chosen for training on a dataset. It lasts as long as the browser's tab.

const keyOf = (datasetId) => `ptarl-draft-${datasetId}`;

export function carryOver(fromId, toId) {
  const stored = sessionStorage.getItem(keyOf(fromId));
  if (stored) sessionStorage.setItem(keyOf(toId), stored);
}

export function draftOf(dataset) {
  const stored = JSON.parse(sessionStorage.getItem(keyOf(dataset.id)) ?? "{}");
  const [fields, types, uses, directions] = [stored.fields ?? {}, new Map(stored.types), new Map(stored.uses), new Map(stored.directions)];
  return Object.assign(new EventTarget(), {
    fields,
    types,
    uses,
    directions,
    save: () => sessionStorage.setItem(keyOf(dataset.id), JSON.stringify({ fields, types: [...types], uses: [...uses], directions: [...directions] })),

    /** The dataset's, each with its chosen `type`, whether it is `used`, and any monotone `direction`. */
    columns: () =>
      dataset.columns.map((column) => {
        const type = types.get(column.name) ?? column.type;
        const used = type !== "identifier" && (uses.get(column.name) ?? true);
        return { ...column, type, used, isRetyped: type !== column.type, direction: used && type === "numeric" && directions.get(column.name) };
      }),
  });
}
